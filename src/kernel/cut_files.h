/*
 * A read past the end of a mapped file raises SIGBUS, and another process may shorten a file at any
 * time. After this call such a read gives zeroes, and one warning.
 */
#pragma once

void cut_files_guard(void);

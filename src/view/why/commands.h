/* The command line that says what a process was for. */
#pragma once

#include "store/reader.h"

/*
 * Its own, or that of the process above it which says the same more briefly, as gcc's does for cc1.
 * It is escaped, and shortened to fit a line. The caller frees it. Returns NULL if none is known.
 */
char *command_describe(struct store_reader *reader, const struct task *task);

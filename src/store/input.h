/* Opens what a view is to read, whatever its format. */
#pragma once

#include "base/error.h"

/*
 * Returns a descriptor that can seek, or that of a directory. The path "-" is standard input. A
 * stream is first copied, to its end, into a file that has no name.
 */
int store_input_open(const char *path, struct error *error);

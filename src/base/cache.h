/*
 * Files that weft keeps between runs, in a directory that only its user can write. The cache is
 * bounded, and nothing depends on it: a file that is missing or damaged is made again.
 */
#pragma once

#include "base/buffer.h"

/* Returns false if there is no whole file of that name. */
bool cache_load(const char *name, struct buffer *contents);
/* Removes the files that were used longest ago, to make room. */
void cache_store(const char *name, const struct buffer *contents);

/* strace's options, where `perf trace` has no other use for the letter. */
#pragma once

#include "base/error.h"

/*
 * Rewrites the words of `weft trace` that the option table cannot describe: letters that mean more
 * when they are repeated, and strace's names for weft's options. Free the result with one free().
 * It is NULL if the words have an option of strace's that weft lacks.
 */
char **strace_words(char *const *words, struct error *error);

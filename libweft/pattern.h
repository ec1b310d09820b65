/* Regular expressions, with no allocation: | ( ) * + ? . ^ $ [sets] and \d \w \s. */
#pragma once

#include <stdbool.h>

/* Returns what is wrong with it, or NULL. */
const char *pattern_check(const char *pattern);
/* Anywhere in the first 127 bytes of the text. */
bool pattern_matches(const char *pattern, const char *text);

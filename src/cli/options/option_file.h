/* The words of a file given with --opt-file. */
#pragma once

#include "base/error.h"

/*
 * Words are split at white space, quotes join them, and '#' starts a comment. The list ends with
 * NULL, and it and its words are one allocation.
 */
int option_file_read(const char *path, char ***words, struct error *error);
/* The same, for text that was found in that file. */
int option_text_split(const char *at, const char *path, char ***words, struct error *error);

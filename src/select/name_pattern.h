/* A pattern for function names. One with no special character must match the whole name. */
#pragma once

#include <regex.h>
#include <stdbool.h>

#include "base/error.h"
#include "language/language.h"

struct name_pattern {
	char *text;
	enum {
		PATTERN_EXACT,
		PATTERN_ANY,
		PATTERN_REGEX,
		PATTERN_GLOB,
		PATTERN_PLAIN_GLOB
	} kind;
	regex_t regex;
	/* If the text has a language's prefix, the rest is for that language's names alone. */
	const struct language *language;
};

int name_pattern_init(struct name_pattern *pattern, const char *text, bool is_glob,
		      struct error *error);
/* For a selector's name, in which a backslash is itself, and so is the star of operator*. */
struct name_pattern name_pattern_of_glob(const char *text);
/* The same in one step. */
bool name_glob_matches(const char *glob, const char *name, size_t size);
/* It takes the text as it is. */
struct name_pattern name_pattern_exactly(const char *text);
bool name_pattern_matches(const struct name_pattern *pattern, const char *name);
void name_pattern_free(struct name_pattern *pattern);

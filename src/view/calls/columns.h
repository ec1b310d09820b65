/* Lists of names, as -f and -s take them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

enum {
	COLUMN_LIMIT = 24
};

/* Indices into a view's list of names. */
struct column_list {
	uint8_t items[COLUMN_LIMIT];
	uint8_t count;
};

/* Keeps the order given. `names` ends with NULL. `what` is the option, for the error. */
int columns_parse_keys(const char *text, const char *const *names, const char *what,
		       struct column_list *list, struct error *error);

/* In the order of `names`. Also takes "all", which ends before a percentile, "none", and a "+" to
 * keep those already listed. */
int columns_parse_fields(const char *text, const char *const *names, struct column_list *list,
			 struct error *error);

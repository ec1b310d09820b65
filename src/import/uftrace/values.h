/*
 * The arguments and return values in a uftrace.data. They carry no types or lengths, so they are
 * read by working out again which specs uftrace applied to the function.
 */
#pragma once

#include "import/uftrace/info.h"
#include "select/function_rules.h"

/* All zeroes has no specs. */
struct uftrace_values {
	struct function_rules given, known;
	ARRAY(struct constant_set *) enums;
	ARRAY(void *) allocations;
};

void uftrace_values_init(struct uftrace_values *values, const struct uftrace_info *info);
/* Takes definitions such as "enum color {RED,GREEN=2}". */
void uftrace_values_add_enums(struct uftrace_values *values, const char *text);
/* `declared` holds the lists of specs that a .dbg file has for its arguments and its result, or
 * NULL. */
void uftrace_values_signature(struct uftrace_values *values, const struct candidate *candidate,
			      const char *const declared[2], struct signature *signature);
/* Reads one value. The text that names a pointer is left for the caller to add. */
struct call_value uftrace_value_read(const struct uftrace_info *info, const struct value_spec *spec,
				     struct cursor *data);
void uftrace_values_free(struct uftrace_values *values);

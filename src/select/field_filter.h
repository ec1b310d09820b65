/* A --filter, in the grammar of the kernel's event filters: comparisons, &&, || and !. */
#pragma once

#include "decode/tracepoint.h"
#include "select/expression.h"

/* All zeroes passes everything. */
struct field_filter {
	char *text;
	ARRAY(char *) fields; /* one for each comparison */
	/* In place of those, the filters of an event's selectors. BPF must keep what any passes. */
	ARRAY(struct typed_text) of_selectors;
};

/* Both the text and what the filter had must then hold. */
int field_filter_add(struct field_filter *filter, const char *text, struct error *error);
void field_filter_free(struct field_filter *filter);

/* A bit for each comparison whose field the schema lacks. Such a comparison is false. */
uint64_t field_filter_missing(const struct field_filter *filter, const struct schema *schema);
/* The code needs no world to run. The tracepoint gives more names for values, or is NULL. */
int field_filter_compile(const struct field_filter *filter, const struct schema *schema,
			 const struct tracepoint *tracepoint, struct expression **predicate,
			 struct error *error);
/* For a selector's filter that is no expression. NULL if it has an error or a missing field. */
struct expression *field_filter_try(const char *text, const struct schema *schema,
				    const struct tracepoint *tracepoint);

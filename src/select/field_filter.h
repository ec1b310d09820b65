/* A --filter, in the grammar of the kernel's event filters: comparisons, &&, || and !. */
#pragma once

#include "base/error.h"
#include "bpf/tasks.h"
#include "decode/tracepoint.h"

/* It leads only to later ones, or to TEST_ACCEPT or TEST_REJECT. */
struct comparison {
	char *field, *value;
	enum tasks_comparison kind;
	uint8_t next[2]; /* if false, and if true */
	bool is_negated; /* a field that is missing leads where a comparison that fails does */
};

/* All zeroes passes everything. */
struct field_filter {
	ARRAY(struct comparison) comparisons;
};

enum {
	FIELD_MISSING = -1,
	FIELD_OF_TID = -2,
	FIELD_OF_CPU = -3
};

/* What a comparison means for one kind of event. */
struct binding {
	int field; /* its index, or one of the above */
	uint64_t value;
};

/* Both the text and what the filter had must then hold. */
int field_filter_add(struct field_filter *filter, const char *text, struct error *error);
void field_filter_free(struct field_filter *filter);

/* Sets a binding for each comparison. The tracepoint gives more names for values, or is NULL. */
int field_filter_bind(const struct field_filter *filter, const struct schema *schema,
		      const struct tracepoint *tracepoint, struct binding *bindings,
		      struct error *error);
bool field_filter_passes(const struct field_filter *filter, const struct binding *bindings,
			 const struct event *event);

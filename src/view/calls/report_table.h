/* The figures of a report: a row for each name that was called. Tasks need no merging. */
#pragma once

#include "query/name_groups.h"
#include "view/views.h"

struct report_row {
	uint64_t values[REPORT_NAME];
	struct histogram *totals;
	const struct name_group *group;
	bool is_seen, has_spread, is_in_sample;
	bool shows_zeroes; /* where a self time of zero is usual */
};

struct report_table {
	struct name_groups names;
	ARRAY(struct report_row) rows; /* by name */
	/* By id, as the names are: frames on the stack. Only the outermost adds to the total. */
	uint32_t *open;
};

extern const char *const report_titles[];

void report_table_build(struct report_table *table, struct reading *reading,
			const struct report_options *options);
void report_table_free(struct report_table *table);

static inline bool report_field_is_time(enum report_field field)
{
	return field != REPORT_CALLS && field != REPORT_SIZE;
}

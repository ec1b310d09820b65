/* The figures of a report: a row for each name that was called. Tasks need no merging. */
#pragma once

#include "view/calls/report_row.h"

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

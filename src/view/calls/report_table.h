/* The figures of a report: a row for each name that was called. Tasks need no merging. */
#pragma once

#include "view/calls/report_row.h"

struct report_table {
	struct name_groups names;
	ARRAY(struct report_row) rows; /* by name */
};

extern const char *const report_titles[];

/* With these, the rows have all their values. */
#define REPORT_PERCENTILES ((struct report_options){ { { REPORT_P50 }, 1 } })

void report_table_build(struct report_table *table, struct reading *reading,
			const struct report_options *options);
void report_table_free(struct report_table *table);
/* It is 0 if the row has no histogram. */
uint64_t report_row_percentile(const struct report_row *row, unsigned percent);

static inline bool report_field_is_time(enum report_field field)
{
	return field < REPORT_CALLS || field == REPORT_P50 || field == REPORT_P99;
}

/* Its value is in hundredths of a percent. */
static inline bool report_field_is_percent(enum report_field field)
{
	return field == REPORT_TOTAL_STDV || field == REPORT_SELF_STDV;
}

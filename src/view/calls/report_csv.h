/* A report as CSV, in uftrace's layout: a line of titles after a '#', and the function last. */
#pragma once

#include "view/calls/report_table.h"

void report_csv_put(const struct reading *reading, const struct report_table *table,
		    const struct report_options *options);
/* These two end the line of titles, and a row. */
void report_csv_end_titles(struct buffer *text, const struct report_options *options);
void report_csv_end_row(struct buffer *text, const struct name_group *group,
			const struct labels *labels, const struct report_options *options);

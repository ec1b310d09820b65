/* How the fields of a report are shown and sorted, in `report` and in `tui`. */
#pragma once

#include "view/calls/report_table.h"

int report_field_width(enum report_field field);
void report_put_title(struct buffer *text, enum report_field field);
void report_put_field(struct buffer *text, const struct report_row *row, enum report_field field,
		      bool has_color);
/* With no padding and no unit, as for CSV. A time is in nanoseconds. */
void report_put_bare(struct buffer *text, const struct report_row *row, enum report_field field);
void report_table_sort(struct report_table *table, struct column_list keys);

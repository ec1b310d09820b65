#include "view/calls/report_columns.h"

#include <inttypes.h>

#include "base/color.h"

void report_put_title(struct buffer *text, enum report_field field)
{
	buffer_printf(text, "%10s", report_titles[field]);
}

void report_put_field(struct buffer *text, const struct report_row *row, enum report_field field,
		      bool has_color)
{
	const uint64_t value = row->values[field];

	if (!report_field_is_time(field))
		buffer_printf(text, "%10" PRIu64, value);
	else if (row->shows_zeroes)
		color_put_duration(text, value, has_color);
	else
		color_put_duration_or_blank(text, value, has_color);
}

/* Those of an event such as page faults. */
static uint64_t timeless_samples(const struct report_row *row)
{
	return row->shows_zeroes && !row->values[REPORT_TOTAL] ? row->values[REPORT_CALLS] : 0;
}

static int by_keys(const void *left, const void *right, void *context)
{
	const struct report_row *a = left, *b = right;
	const struct column_list *keys = context;

	for (size_t i = 0; i < keys->count; i++) {
		if (keys->items[i] == REPORT_NAME)
			return COMPARE(a->group, b->group);
		if (a->values[keys->items[i]] != b->values[keys->items[i]])
			return COMPARE(b->values[keys->items[i]], a->values[keys->items[i]]);
	}
	if (timeless_samples(a) != timeless_samples(b))
		return COMPARE(timeless_samples(b), timeless_samples(a));
	return COMPARE(a->group, b->group);
}

void report_table_sort(struct report_table *table, struct column_list keys)
{
	qsort_r(table->rows.items, table->rows.count, sizeof(struct report_row), by_keys, &keys);
}

#include "view/calls/report_columns.h"

#include <inttypes.h>

#include "base/color.h"
#include "base/duration.h"

static bool is_timestamp(enum report_field field)
{
	return field >= REPORT_TOTAL_MIN_TS && field <= REPORT_SELF_MAX_TS;
}

int report_field_width(enum report_field field)
{
	return is_timestamp(field) || field > REPORT_CPU_COUNT ? 18 : 10;
}

void report_put_title(struct buffer *text, enum report_field field)
{
	buffer_printf(text, "%*s", report_field_width(field), report_titles[field]);
}

static void put_cpu_list(struct buffer *text, const cpu_set_t *cpus)
{
	const size_t start = text->size;

	for (size_t first = 0, end; first < CPU_SETSIZE; first = end + 1) {
		for (end = first; end < CPU_SETSIZE && CPU_ISSET(end, cpus);)
			end++;
		if (end > first)
			buffer_printf(text, "%s%zu", text->size > start ? "," : "", first);
		if (end > first + 1)
			buffer_printf(text, "-%zu", end - 1);
	}
}

static void put_cpu_mask(struct buffer *text, const cpu_set_t *cpus)
{
	bool has_begun = false;

	for (size_t end = CPU_SETSIZE; end; end -= 4) {
		unsigned digit = 0;

		for (size_t cpu = end; cpu-- > end - 4;)
			digit = digit << 1 | (CPU_ISSET(cpu, cpus) != 0);
		if (has_begun || digit)
			buffer_printf(text, has_begun ? "%x" : "0x%x", digit);
		has_begun |= digit != 0;
	}
}

/* Syscalls that were only counted have an average, but no least or most. */
static bool is_unknown_extreme(const struct report_row *row, enum report_field field)
{
	return (field == REPORT_TOTAL_MIN || field == REPORT_TOTAL_MAX ||
		field == REPORT_SELF_MIN || field == REPORT_SELF_MAX) &&
	       row->values[REPORT_TOTAL_AVG] && spread_is_empty(&row->total_spread);
}

void report_put_bare(struct buffer *text, const struct report_row *row, enum report_field field)
{
	const uint64_t value = row->values[field];

	if ((field >= REPORT_TOTAL_MIN_TS && !value) || is_unknown_extreme(row, field))
		return;
	if (report_field_is_percent(field))
		buffer_printf(text, "%.2f", (double)value / 100);
	else if (is_timestamp(field))
		buffer_printf(text, "%" PRIu64 ".%09" PRIu64, value / NS_PER_S, value % NS_PER_S);
	else if (field > REPORT_CPU_COUNT)
		(field == REPORT_CPU_LIST ? put_cpu_list : put_cpu_mask)(text, row->cpus);
	else
		buffer_printf(text, "%" PRIu64, value);
}

void report_put_field(struct buffer *text, const struct report_row *row, enum report_field field,
		      bool has_color)
{
	const uint64_t value = row->values[field];
	SCOPED struct buffer bare = { 0 };

	if (!report_field_is_time(field)) {
		report_put_bare(&bare, row, field);
		buffer_put_text(&bare, report_field_is_percent(field) ? "%" : "");
		buffer_printf(text, "%*s", report_field_width(field), buffer_string(&bare));
	} else if (row->shows_zeroes && !is_unknown_extreme(row, field)) {
		color_put_duration(text, value, has_color);
	} else {
		color_put_duration_or_blank(text, value, has_color);
	}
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

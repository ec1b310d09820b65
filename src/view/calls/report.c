/* Total time, self time and calls of each function, in uftrace's layout. */
#include <inttypes.h>

#include "base/color.h"
#include "view/calls/report_table.h"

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

static void put_titles(struct buffer *text, const struct report_options *options, bool has_color)
{
	if (!options->fields.count)
		return;
	for (size_t i = 0; i < options->fields.count; i++)
		buffer_printf(text, "  %10s", report_titles[options->fields.items[i]]);
	buffer_put_text(text, "  Function");
	if (options->shows_source)
		color_put(text, has_color ? COLOR_GRAY : COLOR_NONE, " [Source]");
	buffer_put_byte(text, '\n');
	for (size_t i = 0; i < options->fields.count; i++)
		buffer_put_text(text, "  ==========");
	buffer_put_text(text, "  ====================\n");
}

static void put_row(const struct reading *reading, const struct report_row *row,
		    const struct report_options *options)
{
	struct buffer *text = &reading->output->text;

	for (size_t i = 0; i < options->fields.count; i++) {
		const uint64_t value = row->values[options->fields.items[i]];

		buffer_put_text(text, "  ");
		if (!report_field_is_time(options->fields.items[i]))
			buffer_printf(text, "%10" PRIu64, value);
		else if (row->shows_zeroes)
			color_put_duration(text, value, reading->output->has_color);
		else
			color_put_duration_or_blank(text, value, reading->output->has_color);
	}
	buffer_printf(text, "  %s", row->group->shown);
	if (options->shows_source)
		name_group_put_source(text, row->group, &reading->labels,
				      reading->output->has_color);
	buffer_put_byte(text, '\n');
}

void view_report(struct reading *reading, const void *view_options)
{
	const struct report_options *options = view_options;
	struct column_list keys = options->keys;
	struct report_table table;

	report_table_build(&table, reading, options);
	qsort_r(table.rows.items, table.rows.count, sizeof(struct report_row), by_keys, &keys);
	put_titles(&reading->output->text, options, reading->output->has_color);
	ARRAY_EACH(row, table.rows) {
		put_row(reading, row, options);
		output_step(reading->output);
	}
	report_table_free(&table);
	view_sources(reading, NULL);
}

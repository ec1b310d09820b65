/* Total time, self time and calls of each function, in uftrace's layout. */
#include "base/color.h"
#include "view/calls/report_columns.h"
#include "view/calls/report_csv.h"

static void put_titles(struct buffer *text, const struct report_options *options, bool has_color)
{
	if (!options->fields.count)
		return;
	for (size_t i = 0; i < options->fields.count; i++) {
		buffer_put_text(text, "  ");
		report_put_title(text, options->fields.items[i]);
	}
	buffer_put_text(text, "  Function");
	if (options->shows_source)
		color_put(text, has_color ? COLOR_GRAY : COLOR_NONE, " [Source]");
	buffer_put_byte(text, '\n');
	for (size_t i = 0; i < options->fields.count; i++)
		buffer_printf(text, "  %.*s", report_field_width(options->fields.items[i]),
			      "==================");
	buffer_put_text(text, "  ====================\n");
}

static void put_row(const struct reading *reading, const struct report_row *row,
		    const struct report_options *options)
{
	struct buffer *text = &reading->output->text;

	for (size_t i = 0; i < options->fields.count; i++) {
		buffer_put_text(text, "  ");
		report_put_field(text, row, options->fields.items[i], reading->output->has_color);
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
	struct report_table table;

	report_table_build(&table, reading, options);
	report_table_sort(&table, options->keys);
	if (reading->output->is_csv) {
		report_csv_put(reading, &table, options);
	} else {
		put_titles(&reading->output->text, options, reading->output->has_color);
		ARRAY_EACH(row, table.rows) {
			put_row(reading, row, options);
			output_step(reading->output);
		}
		view_sources(reading, NULL);
	}
	report_table_free(&table);
}

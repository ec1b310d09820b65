#include "view/calls/report_csv.h"

#include "base/text.h"
#include "view/calls/report_columns.h"

void report_csv_end_titles(struct buffer *text, const struct report_options *options)
{
	buffer_put_text(text, options->shows_source ? "Source,Function\n" : "Function\n");
}

void report_csv_end_row(struct buffer *text, const struct name_group *group,
			const struct labels *labels, const struct report_options *options)
{
	const struct function *function = group->function;
	SCOPED char *host = group->host ? text_escaped(group->host->name) : NULL;
	SCOPED char *name =
		host ? string_format("%s [%s]", group->name, host) : string_copy(group->name);

	if (options->shows_source && function)
		text_csv(text,
			 labels_function(labels,
					 (uint32_t)(function - labels->catalog->functions.items))
				 ->source,
			 false);
	buffer_put_text(text, options->shows_source ? "," : "");
	text_csv(text, name, false);
	buffer_put_byte(text, '\n');
}

void report_csv_put(const struct reading *reading, const struct report_table *table,
		    const struct report_options *options)
{
	const struct column_list *fields = &options->fields;
	struct buffer *text = &reading->output->text;
	SCOPED struct buffer cell = { 0 };
	size_t estimates = 0;

	buffer_put_byte(text, '#');
	for (size_t i = 0; i < fields->count; i++)
		buffer_printf(text, "%s,", report_titles[fields->items[i]]);
	report_csv_end_titles(text, options);
	ARRAY_EACH(row, table->rows) {
		for (size_t i = 0; i < fields->count; i++) {
			cell.size = 0;
			report_put_bare(&cell, row, fields->items[i]);
			text_csv(text, buffer_string(&cell), true);
			buffer_put_byte(text, ',');
		}
		report_csv_end_row(text, row->group, &reading->labels, options);
		estimates += row->group->marks != 0;
		output_step(reading->output);
	}
	if (estimates)
		notice("%zu of the rows %s estimates, which CSV does not mark (see them without "
		       "--format)",
		       estimates, estimates == 1 ? "has" : "have");
}

/* Every row of every table, as a line of JSON. */
#include "export/exports.h"
#include "export/tables/table.h"

void json_export(struct reading *reading, const void *options)
{
	struct output *output = reading->output;

	(void)options;
	for (const struct table *const *table = tables; *table; table++) {
		struct table_cursor *cursor = table_open(*table, reading, &TABLE_QUERY_ALL);

		while (!output->failure && table_next(cursor)) {
			buffer_put_text(&output->text, "{\"table\":\"");
			buffer_put_text(&output->text, (*table)->name);
			buffer_put_text(&output->text, "\",");
			table_put_json(&output->text, cursor, true);
			buffer_put_text(&output->text, "}\n");
			output_step(output);
		}
		table_close(cursor);
	}
	reading_count_losses(reading);
}

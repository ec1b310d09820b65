/* How many functions of each module were patched, and why the others were not. */
#include <inttypes.h>

#include "base/text.h"
#include "view/views.h"

void view_patches(struct reading *reading, const void *options)
{
	const struct catalog *catalog = store_reader_catalog(reading->reader);
	struct buffer *text = &reading->output->text;

	(void)options;
	buffer_put_text(text, "#  FUNCTIONS     CHOSEN    PATCHED    SKIPPED   LIBCALLS  MODULE\n");
	ARRAY_EACH(tally, catalog->tallies) {
		const char *path = catalog_module(catalog, tally->module)->path;
		uint64_t skipped = 0;

		ARRAY_EACH(skip, catalog->skips)
			skipped += skip->function.module == tally->module;
		buffer_printf(
			text,
			"  %10" PRIu64 " %10" PRIu64 " %10" PRIu64 " %10" PRIu64 " %10" PRIu64 "  ",
			tally->functions, tally->selected,
			tally->selected - MIN(skipped, tally->selected), skipped, tally->imports);
		text_escape(text, path, strlen(path));
		buffer_put_byte(text, '\n');
	}
	ARRAY_EACH(tally, catalog->tallies) {
		const char *path = catalog_module(catalog, tally->module)->path;
		bool has_title = false;

		ARRAY_EACH(skip, catalog->skips) {
			if (skip->function.module != tally->module)
				continue;
			if (!has_title) {
				buffer_put_text(text, "\n# skipped in ");
				text_escape(text, path, strlen(path));
				buffer_put_byte(text, '\n');
			}
			has_title = true;

			char *name = labels_describe(&reading->labels, &skip->function);

			buffer_printf(text, "  %s: ", name);
			text_escape(text, skip->reason, strlen(skip->reason));
			buffer_put_byte(text, '\n');
			output_step(reading->output);
			free(name);
		}
	}
	reading_count_losses(reading);
}

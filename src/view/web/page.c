/* One HTML file that needs no other. */
#include <inttypes.h>

#include "export/exports.h"
#include "view/calls/overhead.h"
#include "view/views.h"
#include "view/web/sections.h"
#include "view/why/why.h"

enum {
	OUTLIERS = 3
};

static const char head[] =
	"<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
	"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
	"style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
	"<meta name=\"viewport\" content=\"width=device-width\">\n<style>\n"
	"body { font: 14px sans-serif; color: #222; background: white; max-width: 78em;\n"
	"  margin: 1.5em auto; padding: 0 1em }\n"
	"h2 { border-bottom: 1px solid #ccc; margin-top: 1.6em }\n"
	/* A tall one starts at its root. */
	".flame { max-height: 40em; overflow: auto; display: flex; flex-direction: column-reverse "
	"}\n"
	".flame > * { flex: none }\n"
	"pre { background: #f6f6f6; padding: 1em; white-space:pre-wrap }\n"
	"#losses { background: #fff1d6; padding: 1em 2em }\n"
	".rows { max-height: 40em; overflow-y: auto }\n"
	"table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }\n"
	"th, td { padding: 2px 8px; text-align: right; white-space: nowrap }\n"
	"th { position: sticky; top: 0; background: #eee; cursor: pointer }\n"
	"th[aria-sort=descending]::after { content: ' \\25be' }\n"
	"th[aria-sort=ascending]::after { content: ' \\25b4' }\n"
	"th:first-child, td:first-child { text-align: left; white-space: normal;\n"
	"  overflow-wrap: anywhere }\n"
	"tbody tr:hover { background: #f3f7ff }\n"
	"td svg { display: block; fill: #3b72c4; background: #f6f6f6; margin-left: auto }\n"
	"figure { display: inline-block; vertical-align: top; width: 400px; margin: 0 1em 1.2em 0 "
	"}\n"
	"figure svg { display: block; background: #f6f6f6; fill: none; stroke: #3b72c4;\n"
	"  stroke-width: 1.5; stroke-linecap: round; stroke-linejoin: round }\n"
	"figcaption { overflow-wrap: anywhere } small { color: #666 }\n"
	"</style>\n";

static void put_heading(struct reading *reading)
{
	struct buffer *out = &reading->output->text;
	char *program = labels_program(&reading->labels), *overhead = overhead_describe(reading);

	buffer_printf(out, "%s<title>", head);
	page_put_text(out, program);
	buffer_put_text(out, "</title>\n<h1>");
	page_put_text(out, program);
	buffer_printf(out, "</h1>\n<p>Estimated overhead: %s.</p>\n", overhead);
	free(overhead);
	free(program);
}

static void put_losses(struct buffer *out, const struct loss_totals *losses)
{
	if (!losses->totals.count)
		return;
	buffer_put_text(out, "<ul id=\"losses\">\n");
	ARRAY_EACH(total, losses->totals) {
		buffer_put_text(out, "<li>Lost ");
		if (total->count)
			buffer_printf(out, "%" PRIu64 " ", total->count);
		page_put_text(out, total->text);
		buffer_put_text(out, "</li>\n");
	}
	buffer_put_text(out, "</ul>\n");
}

static void put_outliers(struct reading *reading)
{
	struct buffer *out = &reading->output->text, text = { 0 };
	struct error error;

	/* Samples alone, for one, hold no call to explain. */
	if (why_write(&text, reading, &(struct why_options){ .count = OUTLIERS }, &error) == 0) {
		buffer_put_text(out, "<h2>The worst outliers</h2>\n<pre id=\"why\">");
		page_put_text(out, buffer_string(&text));
		buffer_put_text(out, "</pre>\n");
	}
	buffer_free(&text);
}

void view_page(struct reading *reading, const void *options)
{
	(void)options;
	reading_count_losses(reading);

	/* Each part reads the recording again, and so meets the same losses. */
	const struct loss_totals losses = reading->losses;

	reading->losses = (struct loss_totals){ 0 };
	put_heading(reading);
	put_losses(&reading->output->text, &losses);
	put_outliers(reading);
	buffer_put_text(&reading->output->text, "<h2>Flame graph</h2>\n<div class=\"flame\">\n");
	svg_put_flame(reading, &(struct flame_options){ 0 });
	buffer_put_text(&reading->output->text, "</div>\n");
	page_put_functions(reading);
	page_put_counters(reading);
	buffer_put_text(&reading->output->text, "</html>\n");
	loss_totals_free(&reading->losses);
	reading->losses = losses;
}

/* The report as a table that sorts, with a histogram in each row. */
#include <inttypes.h>

#include "base/duration.h"
#include "base/histogram.h"
#include "view/calls/report_table.h"
#include "view/web/sections.h"

enum {
	POWERS = 65,
	BAR_PIXELS = 7,
	ROW_PIXELS = 18
};

static const struct report_options wanted = {
	{ { REPORT_TOTAL, REPORT_SELF, REPORT_CALLS, REPORT_P50, REPORT_P99, REPORT_TOTAL_MAX }, 6 }
};

static const char script[] =
	"const body = document.querySelector('#functions tbody');\n"
	"const titles = [...document.querySelectorAll('#functions th')];\n"
	"titles.slice(0, -1).forEach((title, column) => title.onclick = () => {\n"
	"  const was = title.getAttribute('aria-sort');\n"
	"  const rises = was ? was == 'descending' : column == 0;\n"
	"  const key = row => column ? +row.cells[column].dataset.n : row.cells[0].textContent;\n"
	"  const rows = [...body.rows].map(row => [key(row), row]);\n"
	"  rows.sort(([a], [b]) => ((a > b) - (a < b)) * (rises ? 1 : -1));\n"
	"  body.replaceChildren();\n"
	"  for (const [, row] of rows) body.append(row);\n"
	"  for (const other of titles) other.removeAttribute('aria-sort');\n"
	"  title.setAttribute('aria-sort', rises ? 'ascending' : 'descending');\n"
	"});\n";

/* A bar for each number of bits that a duration has. */
static unsigned bits_of(uint64_t value)
{
	return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

static uint64_t least_with(unsigned bits)
{
	return bits ? UINT64_C(1) << (MIN(bits, 64) - 1) : 0;
}

/* The height is logarithmic, so that one slow call shows beside a million. */
static void put_histogram(struct buffer *out, const struct histogram *histogram, unsigned first,
			  unsigned last)
{
	uint64_t counts[POWERS];

	histogram_by_bits(histogram, counts);
	buffer_printf(out, "<svg width=\"%u\" height=\"%d\">", (last - first + 1) * BAR_PIXELS,
		      ROW_PIXELS);
	for (unsigned bits = first; bits <= last; bits++) {
		const unsigned height = 2 + (ROW_PIXELS - 2) * bits_of(counts[bits]) /
						    MAX(bits_of(histogram->count), 1);

		if (!counts[bits])
			continue;
		buffer_printf(out,
			      "<rect x=\"%u\" y=\"%u\" width=\"%d\" height=\"%u\"><title>%" PRIu64
			      " from ",
			      (bits - first) * BAR_PIXELS, ROW_PIXELS - height, BAR_PIXELS - 1,
			      height, counts[bits]);
		duration_put(out, least_with(bits));
		buffer_put_text(out, " to ");
		duration_put(out, least_with(bits + 1));
		buffer_put_text(out, "</title></rect>");
	}
	buffer_put_text(out, "</svg>");
}

static void put_row(struct buffer *out, const struct report_row *row, unsigned first, unsigned last)
{
	buffer_put_text(out, "<tr><td>");
	page_put_text(out, row->group->shown);
	for (size_t i = 0; i < wanted.fields.count; i++) {
		const enum report_field field = wanted.fields.items[i];

		buffer_printf(out, "<td data-n=\"%" PRIu64 "\">", row->values[field]);
		if (!report_field_is_time(field))
			buffer_printf(out, "%" PRIu64, row->values[field]);
		else if (row->values[field])
			duration_put(out, row->values[field]);
	}
	buffer_put_text(out, "<td>");
	if (row->totals)
		put_histogram(out, row->totals, first, last);
	buffer_put_byte(out, '\n');
}

static void put_titles(struct buffer *out, unsigned first, unsigned last)
{
	buffer_put_text(out, "<h2>Functions</h2>\n<div class=\"rows\"><table id=\"functions\">\n"
			     "<thead><tr><th>Function");
	for (size_t i = 0; i < wanted.fields.count; i++)
		buffer_printf(out, "<th%s>%s", i ? "" : " aria-sort=\"descending\"",
			      report_titles[wanted.fields.items[i]]);
	buffer_put_text(out, "<th>");
	if (first <= last) {
		duration_put(out, least_with(first));
		buffer_put_text(out, " to ");
		duration_put(out, least_with(last + 1));
	}
	buffer_put_text(out, "</thead>\n<tbody>\n");
}

static int by_total(const void *left, const void *right)
{
	const struct report_row *a = left, *b = right;
	const int order = COMPARE(b->values[REPORT_TOTAL], a->values[REPORT_TOTAL]);

	return order ? order : strcmp(a->group->shown, b->group->shown);
}

void page_put_functions(struct reading *reading)
{
	struct report_table table;
	unsigned first = POWERS, last = 0;

	report_table_build(&table, reading, &wanted);
	ARRAY_SORT(table.rows, by_total);
	ARRAY_EACH(row, table.rows) {
		first = row->totals ? MIN(first, bits_of(row->totals->least)) : first;
		last = row->totals ? MAX(last, bits_of(row->totals->most)) : last;
	}
	put_titles(&reading->output->text, first, last);
	ARRAY_EACH(row, table.rows) {
		put_row(&reading->output->text, row, first, last);
		output_step(reading->output);
	}
	buffer_printf(&reading->output->text,
		      "</tbody></table></div>\n<script>\n{\n%s}\n</script>\n", script);
	report_table_free(&table);
}

/* How a second recording's report differs from the first's, in uftrace's layout. */
#include <inttypes.h>
#include <math.h>

#include "base/color.h"
#include "base/duration.h"
#include "base/text.h"
#include "view/calls/report_columns.h"
#include "view/calls/report_csv.h"

struct pair {
	const struct report_row *rows[2];
	const struct name_group *group;
	const struct labels *labels;
};

struct pairs {
	ARRAY(struct pair) pairs;
};

static void join(struct pairs *joined, const struct report_table tables[2],
		 struct reading *const readings[2])
{
	static const struct report_row absent;

	for (size_t at[2] = { 0, 0 };
	     at[0] < tables[0].rows.count || at[1] < tables[1].rows.count;) {
		const int order = at[0] == tables[0].rows.count ? 1
				  : at[1] == tables[1].rows.count
					  ? -1
					  : strcmp(tables[0].rows.items[at[0]].group->name,
						   tables[1].rows.items[at[1]].group->name);
		struct pair pair = { { order <= 0 ? &tables[0].rows.items[at[0]++] : &absent,
				       order >= 0 ? &tables[1].rows.items[at[1]++] : &absent } };

		pair.group = pair.rows[order > 0]->group;
		pair.labels = &readings[order > 0]->labels;
		ARRAY_PUSH(joined->pairs, pair);
	}
}

/* Infinite if the row is in only one recording. */
static double percent_of(const struct pair *pair, enum report_field field)
{
	const double base = (double)pair->rows[0]->values[field],
		     other = (double)pair->rows[1]->values[field];

	return base == other		 ? 0
	       : !pair->rows[1]->is_seen ? -INFINITY
					 : 100 * (other - base) / base;
}

static double key_of(const struct pair *pair, enum report_field field,
		     const struct diff_options *options)
{
	if (options->sort_column < 2)
		return (double)pair->rows[options->sort_column]->values[field];

	const double change = options->in_percent && report_field_is_time(field)
				      ? percent_of(pair, field)
				      : (double)(int64_t)(pair->rows[1]->values[field] -
							  pair->rows[0]->values[field]);

	return options->keeps_sign ? change : fabs(change);
}

static int by_keys(const void *left, const void *right, void *context)
{
	const struct diff_options *options = context;
	const struct column_list *keys = &options->report.keys;
	const struct pair *a = left, *b = right;

	for (size_t i = 0; i < keys->count && keys->items[i] != REPORT_NAME; i++) {
		const int order = COMPARE(key_of(b, keys->items[i], options),
					  key_of(a, keys->items[i], options));

		if (order)
			return order;
	}
	return strcmp(a->group->name, b->group->name);
}

static int width_of(enum report_field field, const struct diff_options *options)
{
	return !options->is_full				     ? 11
	       : options->in_percent || !report_field_is_time(field) ? 32
								     : 35;
}

static void put_origin(struct buffer *text, const char *title, const struct reading *reading)
{
	const char *command = catalog_property(reading->labels.catalog, "command_line");

	buffer_put_text(text, title);
	text_escape(text, reading->path, strlen(reading->path));
	buffer_put_text(text, "\t(from ");
	text_escape(text, command ? command : "", command ? strlen(command) : 0);
	buffer_put_text(text, ")\n");
}

static void put_titles(struct buffer *text, const struct diff_options *options)
{
	const struct column_list *fields = &options->report.fields;

	for (size_t i = 0; i < fields->count; i++) {
		const char *suffix = options->is_full ? " (diff)" : "";

		buffer_printf(text, "   %*s%s",
			      width_of(fields->items[i], options) - (int)strlen(suffix),
			      report_titles[fields->items[i]], suffix);
	}
	buffer_put_text(text, !fields->count		     ? ""
			      : options->report.shows_source ? "   Function [Source]\n"
							     : "   Function\n");
	for (size_t i = 0; i < fields->count; i++)
		buffer_printf(text, "   %.*s", width_of(fields->items[i], options),
			      "===================================");
	buffer_put_text(text, fields->count ? "   ====================\n" : "");
}

static void put_time_change(struct buffer *text, int64_t change_ns)
{
	char digits[DURATION_WIDTH + 1] = { 0 };

	duration_write((uint8_t *)digits, (uint64_t)imaxabs(change_ns));

	const int blanks = (int)strspn(digits, " ");

	if (change_ns)
		buffer_printf(text, "%*c%s", blanks + 1, change_ns < 0 ? '-' : '+',
			      digits + blanks);
	else
		buffer_printf(text, "%11s", "0 us");
}

static void put_change(struct buffer *text, const struct pair *pair, enum report_field field,
		       const struct diff_options *options)
{
	const int64_t change =
		(int64_t)(pair->rows[1]->values[field] - pair->rows[0]->values[field]);
	const double percent = percent_of(pair, field);

	if (report_field_is_percent(field))
		buffer_printf(text, "%+*.2f%%pt", options->is_full ? 6 : 8, (double)change / 100);
	else if (!report_field_is_time(field))
		buffer_printf(text, "%+*" PRId64, options->is_full ? 9 : 11, change);
	else if (!options->in_percent)
		put_time_change(text, change);
	else if (isinf(percent))
		buffer_printf(text, "%*s", options->is_full ? 8 : 11, "N/A ");
	else
		buffer_printf(text, "%+*.2f%%", options->is_full ? 7 : 10, percent);
}

static void put_cell(const struct output *output, struct buffer *text, const struct pair *pair,
		     enum report_field field, const struct diff_options *options)
{
	const double percent = percent_of(pair, field);
	const enum color color = !output->has_color || fabs(percent) < 3 ? COLOR_NONE
				 : percent > 0	  ? (percent >= 30 ? COLOR_RED : COLOR_MAGENTA)
				 : percent <= -30 ? COLOR_BLUE
						  : COLOR_CYAN;

	buffer_put_text(text, options->is_full && !report_field_is_time(field) ? "    " : "   ");
	for (size_t side = 0; options->is_full && side < 2; side++) {
		if (report_field_is_percent(field))
			buffer_printf(text, "%8.2f%%",
				      (double)pair->rows[side]->values[field] / 100);
		else if (!report_field_is_time(field))
			buffer_printf(text, "%9" PRIu64, pair->rows[side]->values[field]);
		else if (pair->rows[side]->is_seen)
			color_put_duration(text, pair->rows[side]->values[field],
					   output->has_color);
		else
			buffer_printf(text, "%*s", DURATION_WIDTH, "-");
		buffer_put_text(text, "  ");
	}
	color_begin(text, color);
	put_change(text, pair, field, options);
	color_end(text, color);
}

static void put_table(struct reading *reading, const struct pairs *joined,
		      const struct diff_options *options)
{
	struct buffer *text = &reading->output->text;

	put_origin(text, "#\n# weft diff\n#  [0] base: ", reading);
	put_origin(text, "#  [1] diff: ", options->other);
	buffer_put_text(text, "#\n");
	put_titles(text, options);
	ARRAY_EACH(pair, joined->pairs) {
		for (size_t i = 0; i < options->report.fields.count; i++)
			put_cell(reading->output, text, pair, options->report.fields.items[i],
				 options);
		buffer_printf(text, "   %s", pair->group->shown);
		if (options->report.shows_source)
			name_group_put_source(text, pair->group, pair->labels,
					      reading->output->has_color);
		buffer_put_byte(text, '\n');
		output_step(reading->output);
	}
}

static void put_csv_cells(struct buffer *text, const struct pair *pair, enum report_field field,
			  const struct diff_options *options)
{
	const int64_t change =
		(int64_t)(pair->rows[1]->values[field] - pair->rows[0]->values[field]);

	for (size_t side = 0; options->is_full && side < 2; side++) {
		if (pair->rows[side]->is_seen)
			report_put_bare(text, pair->rows[side], field);
		buffer_put_byte(text, ',');
	}
	if (report_field_is_percent(field))
		buffer_printf(text, "%.2f", (double)change / 100);
	else if (!options->in_percent || !report_field_is_time(field))
		buffer_printf(text, "%" PRId64, change);
	else if (!isinf(percent_of(pair, field)))
		buffer_printf(text, "%.2f", percent_of(pair, field));
	buffer_put_byte(text, ',');
}

static void put_csv(struct output *output, const struct pairs *joined,
		    const struct diff_options *options)
{
	const struct column_list *fields = &options->report.fields;

	buffer_put_byte(&output->text, '#');
	for (size_t i = 0; i < fields->count; i++) {
		const char *title = report_titles[fields->items[i]];

		if (options->is_full)
			buffer_printf(&output->text, "%s (base),%s (other),", title, title);
		buffer_printf(&output->text, "%s%s,", title, options->is_full ? " (diff)" : "");
	}
	report_csv_end_titles(&output->text, &options->report);
	ARRAY_EACH(pair, joined->pairs) {
		for (size_t i = 0; i < fields->count; i++)
			put_csv_cells(&output->text, pair, fields->items[i], options);
		report_csv_end_row(&output->text, pair->group, pair->labels, &options->report);
		output_step(output);
	}
}

void view_report_diff(struct reading *reading, const void *view_options)
{
	struct diff_options options = *(const struct diff_options *)view_options;
	struct reading *const readings[2] = { reading, options.other };
	struct report_table tables[2];
	struct pairs joined = { 0 };

	for (size_t i = 0; i < 2; i++)
		report_table_build(&tables[i], readings[i], &options.report);
	join(&joined, tables, readings);
	if (joined.pairs.count)
		qsort_r(joined.pairs.items, joined.pairs.count, sizeof(struct pair), by_keys,
			&options);
	if (reading->output->is_csv)
		put_csv(reading->output, &joined, &options);
	else
		put_table(reading, &joined, &options);
	free(joined.pairs.items);
	for (size_t i = 0; i < 2; i++)
		report_table_free(&tables[i]);
}

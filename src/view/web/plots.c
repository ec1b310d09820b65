/* A plot for each counter. A column of pixels keeps its least and most, so no spike is lost. */
#include <inttypes.h>
#include <xxhash.h>

#include "base/duration.h"
#include "export/tables/table.h"
#include "view/web/sections.h"

enum {
	WIDTH = 400,
	HEIGHT = 90,
	MARGIN = 3,
	PLOT_LIMIT = 300
};

struct range {
	double least, most;
	bool is_set;
};

struct plot {
	char *title, *unit;
	struct range whole, columns[WIDTH];
};

struct plots {
	struct map by_key;
	ARRAY(struct plot *) shown;
	uint64_t from_ns, to_ns;
};

static struct value text_of(struct table_cursor *cursor, size_t column)
{
	const struct cell cell = table_cell(cursor, column);

	return cell.is_null ? value_of_text("") : cell.text;
}

static void put_title(struct buffer *title, struct table_cursor *cursor)
{
	const size_t columns[] = { COLUMN_NAME, COMMON_COLUMNS + COUNTER_GROUP, COLUMN_HOST };
	const struct value scope = text_of(cursor, COMMON_COLUMNS + COUNTER_SCOPE);
	const char kind = scope.number ? scope.text[0] : 'h';

	title->size = 0;
	for (size_t i = 0; i < COUNT_OF(columns) - !cursor->reading->labels.catalog->hosts.count;
	     i++) {
		const struct value text = text_of(cursor, columns[i]);

		buffer_put_text(title, i && text.number ? ", " : "");
		buffer_put(title, text.text, text.number);
	}
	if (kind == 'h')
		return;

	const struct value comm = text_of(cursor, COLUMN_COMM);

	buffer_printf(title, ", %.*s ", (int)comm.number, comm.text);
	buffer_printf(title, "[%" PRId64 "]",
		      table_cell(cursor, kind == 'p' ? COLUMN_PID : COLUMN_TID).integer);
}

/* Returns NULL past the limit. */
static struct plot *plot_for(struct plots *plots, struct table_cursor *cursor, struct buffer *title)
{
	put_title(title, cursor);

	const uint64_t key = XXH3_64bits_withSeed(
		title->data, title->size,
		(uint64_t)table_cell(cursor, COMMON_COLUMNS + COUNTER_INSTANCE).integer);
	void *known = map_get(&plots->by_key, key);

	if (known)
		return known == plots ? NULL : known;
	if (plots->shown.count == PLOT_LIMIT) {
		map_put(&plots->by_key, key, plots);
		return NULL;
	}

	struct plot *plot = memory_zeroed(1, sizeof(*plot));
	const struct value unit = text_of(cursor, COMMON_COLUMNS + COUNTER_UNIT);

	plot->title = string_copy(buffer_string(title));
	plot->unit = string_format("%.*s", (int)unit.number, unit.text);
	map_put(&plots->by_key, key, plot);
	ARRAY_PUSH(plots->shown, plot);
	return plot;
}

static void widen(struct range *range, double value)
{
	*range = (struct range){ range->is_set ? MIN(range->least, value) : value,
				 range->is_set ? MAX(range->most, value) : value, true };
}

static void gather(struct plots *plots, struct reading *reading)
{
	struct table_cursor *cursor = table_open(&table_counters, reading, &TABLE_QUERY_ALL);
	struct buffer title = { 0 };

	plots->from_ns = UINT64_MAX;
	ARRAY_EACH(chunks, reading_tasks(reading)) {
		plots->from_ns = MIN(plots->from_ns, chunks->first_ns);
		plots->to_ns = MAX(plots->to_ns, chunks->last_ns);
	}
	while (table_next(cursor)) {
		struct plot *plot = plot_for(plots, cursor, &title);
		const double value = table_cell(cursor, COMMON_COLUMNS + COUNTER_VALUE).real;
		const uint64_t x = (cursor->ts - plots->from_ns) /
				   ((plots->to_ns - plots->from_ns) / WIDTH + 1);

		if (!plot)
			continue;
		widen(&plot->whole, value);
		widen(&plot->columns[MIN(x, WIDTH - 1)], value);
	}
	buffer_free(&title);
	table_close(cursor);
}

static void put_plot(struct buffer *out, const struct plot *plot)
{
	const double floor = MIN(plot->whole.least, 0), span = MAX(plot->whole.most, 0) - floor;
	const double scale = span > 0 ? (HEIGHT - 2 * MARGIN) / span : 0;

	buffer_put_text(out, "<figure><figcaption>");
	page_put_text(out, plot->title);
	buffer_printf(out, "<br><small>%.10g to %.10g ", plot->whole.least, plot->whole.most);
	page_put_text(out, plot->unit);
	buffer_printf(out,
		      "</small></figcaption><svg width=\"%d\" height=\"%d\"><polyline points=\"",
		      WIDTH, HEIGHT);
	for (size_t x = 0; x < WIDTH; x++)
		if (plot->columns[x].is_set)
			buffer_printf(out, "%zu,%.1f %zu,%.1f ", x,
				      HEIGHT - MARGIN - (plot->columns[x].least - floor) * scale, x,
				      HEIGHT - MARGIN - (plot->columns[x].most - floor) * scale);
	buffer_put_text(out, "\"/></svg></figure>\n");
}

static int by_title(const void *left, const void *right)
{
	return strcmp((*(struct plot *const *)left)->title, (*(struct plot *const *)right)->title);
}

void page_put_counters(struct reading *reading)
{
	struct buffer *out = &reading->output->text;
	struct plots plots = { 0 };

	gather(&plots, reading);
	ARRAY_SORT(plots.shown, by_title);
	if (plots.shown.count) {
		buffer_put_text(out, "<h2>Counters</h2>\n<p>Each plot covers the whole ");
		duration_put(out, plots.to_ns - plots.from_ns);
		buffer_put_text(out, " of the recording.</p>\n");
	}
	ARRAY_EACH(plot, plots.shown) {
		put_plot(out, *plot);
		free((*plot)->title);
		free((*plot)->unit);
		free(*plot);
	}
	if (plots.by_key.count > plots.shown.count)
		buffer_printf(out,
			      "<p>%zu more counters are not plotted; weft sql has them all.</p>\n",
			      plots.by_key.count - plots.shown.count);
	free(plots.shown.items);
	map_free(&plots.by_key, NULL);
}

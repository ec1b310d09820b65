/* A row for each key, with a column for each sum or count. */
#include <inttypes.h>
#include <xxhash.h>

#include "base/text.h"
#include "view/analysers/analysis.h"

struct column {
	char *title;
	bool sorts;
};

struct row {
	char *key;
	uint32_t instance;
	char *name;
	ARRAY(int64_t) sums; /* by column; it grows when one is used */
};

struct top {
	ARRAY(struct column) columns;
	ARRAY(size_t) firsts; /* by kind: one more than its first column */
	struct map rows;
	const char *key_title;
};

/* A key that is a task's id brings that task's name. */
static int complete(const struct analysis *analysis, struct selected *selected, struct error *error)
{
	const char *own = selected->selector->of[ATTRIBUTE_KEY].text,
		   *key = own ? own : analysis->options->key;
	const bool is_task = key && (text_ends_with(key, "pid") || text_ends_with(key, "tid"));
	SCOPED char *name = string_format("comm_get(%s)", is_task ? key : "common_pid");

	if (!key || is_task || analysis->options->only_comm)
		selected_default(selected, ATTRIBUTE_COMM, name, NULL, error);
	return selected_default(selected, ATTRIBUTE_KEY, "common_pid", NULL, error);
}

static char *title_for(const struct analysis *analysis, const struct top *top, const char *sum,
		       uint32_t kind)
{
	char *title = string_copy(sum ? sum : analysis_label(analysis, kind));

	ARRAY_EACH(column, top->columns) {
		if (strcmp(column->title, title) == 0) {
			char *longer = string_format("%s#%zu", title, top->columns.count + 1);

			free(title);
			return longer;
		}
	}
	return title;
}

static size_t first_column(const struct analysis *analysis, struct top *top,
			   const struct selected *selected)
{
	const struct selector *selector = selected->selector;
	const char *key = selector->of[ATTRIBUTE_KEY].text ? selector->of[ATTRIBUTE_KEY].text
							   : analysis->options->key;

	if (selected->kind < top->firsts.capacity && top->firsts.items[selected->kind])
		return top->firsts.items[selected->kind] - 1;
	ARRAY_RESERVE(top->firsts, selected->kind + 1)[selected->kind] = top->columns.count + 1;
	top->key_title = top->key_title ? top->key_title : key ? key : "tid";
	if (!selector->sums.count)
		ARRAY_PUSH(top->columns,
			   (struct column){ title_for(analysis, top, NULL, selected->kind) });
	ARRAY_EACH(sum, selector->sums)
		ARRAY_PUSH(top->columns, (struct column){ title_for(analysis, top, sum->source.text,
								    selected->kind),
							  sum->sorts });
	return top->firsts.items[selected->kind] - 1;
}

static char *text_of(struct value value, bool is_signed)
{
	return value.text ? string_format("%.*s", (int)value.number, value.text)
	       : is_signed && (int64_t)value.number == (int32_t)value.number
		       ? string_format("%" PRId64, (int64_t)value.number)
		       : string_format(value.number >> 32 ? "%#" PRIx64 : "%" PRIu64, value.number);
}

static struct row *row_for(struct analysis *analysis, struct top *top, const struct hit *hit)
{
	const bool only_comm = analysis->options->only_comm;
	const struct value shown =
		analysis_value(analysis, hit, only_comm ? ATTRIBUTE_COMM : ATTRIBUTE_KEY);
	const uint32_t instance = analysis_instance(analysis, hit->event);
	const uint64_t key =
		XXH3_64bits_withSeed(shown.text ? shown.text : (const char *)&shown.number,
				     shown.text ? shown.number : sizeof(shown.number), instance);
	struct row *row = map_get(&top->rows, key);

	if (!row && analysis_has_room(analysis, top->rows.count, "keys")) {
		row = map_ensure(&top->rows, key, sizeof(*row));
		row->instance = instance;
		if (!only_comm)
			row->key =
				text_of(hit->selected->of[ATTRIBUTE_PRINTKEY] && !shown.text
						? analysis_printed_key(analysis, hit, shown.number)
						: shown,
					expression_is_signed(hit->selected->of[ATTRIBUTE_KEY]));
	}
	if (row && hit->selected->of[ATTRIBUTE_COMM]) {
		const struct value name =
			only_comm ? shown : analysis_value(analysis, hit, ATTRIBUTE_COMM);

		if (!row->name || !value_is(name, row->name)) {
			free(row->name);
			row->name = text_of(name, false);
		}
	}
	return row;
}

static void take(struct analysis *analysis, const struct hit *hit)
{
	struct top *top = analysis->state;
	const struct selected *selected = hit->selected;
	const size_t first = first_column(analysis, top, selected);
	struct row *row = row_for(analysis, top, hit);

	if (!row)
		return;
	if (row->sums.capacity < top->columns.count)
		ARRAY_RESERVE(row->sums, top->columns.count);
	row->sums.items[first] += !selected->sums.count;
	for (size_t i = 0; i < selected->sums.count; i++)
		row->sums.items[first + i] =
			(int64_t)((uint64_t)row->sums.items[first + i] +
				  expression_run(selected->sums.items[i], hit->event,
						 feed_world(analysis->feed))
					  .number);
}

/* By the columns of top-by, and then by the others. */
static int by_sums(const void *left, const void *right, void *context)
{
	const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
	const struct top *top = context;

	for (int sorts = 1; sorts >= 0; sorts--)
		for (size_t i = 0; i < top->columns.count; i++)
			if (top->columns.items[i].sorts == sorts &&
			    a->sums.items[i] != b->sums.items[i])
				return COMPARE(b->sums.items[i], a->sums.items[i]);
	return a->key ? strverscmp(a->key, b->key) : strcmp(a->name, b->name);
}

static void free_row(void *pointer)
{
	struct row *row = pointer;

	free(row->key);
	free(row->name);
	free(row->sums.items);
	free(row);
}

static void print(struct analysis *analysis, bool is_last)
{
	struct top *top = analysis->state;
	const size_t height = analysis->options->terminal_rows, columns = top->columns.count;
	SCOPED struct cell_of_row *cells = memory_zeroed(columns + 3, sizeof(*cells));
	SCOPED ARRAY(struct row *) rows = { 0 };
	bool has_names = false;

	(void)is_last;
	MAP_EACH(struct row, row, top->rows) {
		ARRAY_RESERVE(row->sums, columns);
		ARRAY_PUSH(rows, row);
		has_names |= row->name != NULL;
	}
	if (rows.count)
		qsort_r(rows.items, rows.count, sizeof(*rows.items), by_sums, top);
	buffer_put_text(&analysis->output->text, height && rows.count ? "\033[H\033[J" : "");
	for (size_t i = 0; i < rows.count && (!height || i + 4 < height); i++) {
		const struct row *row = rows.items[i];

		cells[0] = analysis_instance_cell(analysis, row->instance);
		cells[1] = (struct cell_of_row){ top->key_title, row->key ? "key" : NULL, CELL_TEXT,
						 0, row->key };
		for (size_t k = 0; k < columns; k++)
			cells[2 + k] = (struct cell_of_row){ top->columns.items[k].title,
							     top->columns.items[k].title,
							     CELL_NUMBER, row->sums.items[k] };
		cells[2 + columns] =
			(struct cell_of_row){ "comm", has_names ? "comm" : NULL, CELL_TEXT, 0,
					      row->name ? row->name : "" };
		analysis_begin_row(analysis, "row", cells, columns + 3, i == 0);
		analysis_end_row(analysis);
	}
	map_free(&top->rows, free_row);
}

static void destroy(struct analysis *analysis)
{
	struct top *top = analysis->state;

	ARRAY_EACH(column, top->columns)
		free(column->title);
	map_free(&top->rows, free_row);
	free(top->columns.items);
	free(top->firsts.items);
}

const struct analyser top_analyser = { sizeof(struct top), complete, take, print, NULL, destroy };

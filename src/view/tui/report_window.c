#include "view/tui/report_window.h"

#include <ctype.h>

static void put_in_capitals(struct buffer *text, enum report_field field)
{
	size_t at = text->size;

	for (report_put_title(text, field); at < text->size; at++)
		text->data[at] = (uint8_t)toupper(text->data[at]);
}

/* A star marks the column that it is sorted by. */
static void put_title(const struct window *window, struct window_line *line)
{
	const struct report_options *options = &((const struct report_window *)window)->options;

	for (size_t i = 0; i < options->fields.count; i++) {
		const size_t start = line->columns.size;

		buffer_put_text(&line->columns, "  ");
		put_in_capitals(&line->columns, options->fields.items[i]);

		char *title = buffer_string(&line->columns) + start;

		if (options->fields.items[i] == options->keys.items[0])
			title[strspn(title, " ") - 1] = '*';
	}
	buffer_put_byte(&line->columns, ' ');
	buffer_put_text(&line->text,
			options->keys.items[0] == REPORT_NAME ? "*FUNCTION" : " FUNCTION");
}

static void put_row(const struct window *window, struct window_row row, struct window_line *line)
{
	const struct report_window *report = (const struct report_window *)window;
	const struct report_row *figures = &report->table.rows.items[row.item];

	for (size_t i = 0; i < report->options.fields.count; i++) {
		buffer_put_text(&line->columns, "  ");
		report_put_field(&line->columns, figures, report->options.fields.items[i],
				 report->has_color);
	}
	buffer_put_byte(&line->columns, ' ');
	buffer_put_byte(&line->indent, ' ');
	buffer_put_text(&line->text, figures->group->shown);
	if (report->options.shows_source)
		name_group_put_source(&line->text, figures->group, report->labels, false);
}

static const char *text_of(const struct window *window, uint32_t item)
{
	return ((const struct report_window *)window)->table.rows.items[item].group->shown;
}

static uint32_t name_of(const struct window *window, uint32_t item)
{
	const struct report_table *table = &((const struct report_window *)window)->table;

	return (uint32_t)(table->rows.items[item].group - table->names.groups.items);
}

static void sort(struct report_window *report)
{
	report_table_sort(&report->table, report->options.keys);
	window_list_all(&report->window, report->table.rows.count);
}

static void take_key(struct window *window, int key)
{
	struct report_window *report = (struct report_window *)window;
	const struct column_list *fields = &report->options.fields;
	const uint8_t *current =
		memchr(fields->items, report->options.keys.items[0], fields->count);

	if (key == 'n' || key == 'p')
		window_take_key(window, key == 'n' ? PRESS_DOWN : PRESS_UP);
	if (key != 's' || !fields->count)
		return;
	report->options.keys = (struct column_list){
		{ fields->items[current ? (current + 1 - fields->items) % fields->count : 0] }, 1
	};
	sort(report);
}

void report_window_open(struct report_window *report, const struct screen *screen,
			struct reading *reading)
{
	static const struct window_type type = {
		.name = "report",
		.put_title = put_title,
		.put_row = put_row,
		.text_of = text_of,
		.name_of = name_of,
		.take_key = take_key,
	};

	report->window = (struct window){ &type, screen, &report->table.names };
	report_table_build(&report->table, reading, &report->options);
	sort(report);
}

bool report_window_go_to_name(struct report_window *report, uint32_t name)
{
	for (uint32_t item = 0; item < report->table.rows.count; item++) {
		if (name_of(&report->window, item) == name) {
			window_go_to(&report->window, item);
			return true;
		}
	}
	return false;
}

void report_window_close(struct report_window *report)
{
	if (report->window.type)
		report_table_free(&report->table);
	window_close(&report->window);
}

#include "view/tui/window.h"

enum {
	BAR_ROWS = 2,
	SHIFT_STEP = 8,
	NAME_ROOM = 24 /* the columns that are kept for the text at the cursor */
};

void window_list_all(struct window *window, size_t item_count)
{
	window->item_count = item_count;
	window->rows.count = window->cursor = 0;
	for (uint32_t item = 0; item < item_count; item++)
		ARRAY_PUSH(window->rows, (struct window_row){ item });
}

void window_close(struct window *window)
{
	free(window->rows.items);
	*window = (struct window){ 0 };
}

uint32_t window_item(const struct window *window)
{
	return window->rows.count ? window->rows.items[window->cursor].item : 0;
}

uint32_t window_name(const struct window *window)
{
	return window->rows.count && window->type->name_of
		       ? window->type->name_of(window, window_item(window))
		       : WINDOW_NO_NAME;
}

static size_t page_rows(const struct window *window)
{
	return MAX(screen_height(window->screen), BAR_ROWS + 1) - BAR_ROWS;
}

/* A gap is never the first row or the last. */
static void move_to(struct window *window, size_t row)
{
	if (!window->rows.count)
		return;
	row = MIN(row, window->rows.count - 1);
	if (window->rows.items[row].is_gap)
		row = row < window->cursor ? row - 1 : row + 1;
	window->cursor = row;
	window->is_shifted_by_hand = false;
}

static void centre(struct window *window)
{
	window->top = window->cursor - MIN(window->cursor, page_rows(window) / 2);
}

void window_go_to(struct window *window, uint32_t item)
{
	size_t after;

	if (window->type->reveal)
		window->type->reveal(window, item);
	ARRAY_FIND_AFTER(after, window->rows, item, item);
	move_to(window, after - (after > 0));
	if (window->cursor < window->top || window->cursor >= window->top + page_rows(window))
		centre(window);
}

/* The first press goes to the edge of the screen, and the next a screen further. */
static void turn_page(struct window *window, bool is_down)
{
	const size_t page = page_rows(window), bottom = window->top + page - 1;

	if (is_down)
		move_to(window, window->cursor + 1 < bottom ? bottom : window->cursor + page);
	else
		move_to(window, window->cursor > window->top + 1
					? window->top
					: window->cursor - MIN(window->cursor, page));
}

void window_take_key(struct window *window, int key)
{
	if (key == PRESS_UP || key == 'k') {
		move_to(window, window->cursor - (window->cursor > 0));
	} else if (key == PRESS_DOWN || key == 'j') {
		move_to(window, window->cursor + 1);
	} else if (key == PRESS_PAGE_UP || key == PRESS_PAGE_DOWN) {
		turn_page(window, key == PRESS_PAGE_DOWN);
	} else if (key == PRESS_HOME || key == PRESS_END) {
		move_to(window, key == PRESS_HOME ? 0 : SIZE_MAX);
	} else if (key == PRESS_LEFT || key == PRESS_RIGHT) {
		window->shift = key == PRESS_RIGHT ? window->shift + SHIFT_STEP
						   : window->shift - MIN(window->shift, SHIFT_STEP);
		window->is_shifted_by_hand = true;
	} else if (key == 'z') {
		centre(window);
	} else if (window->type->take_key) {
		window->type->take_key(window, key);
	}
}

static bool matches(const struct window *window, size_t item, const char *wanted)
{
	return wanted[0] && strstr(window->type->text_of(window, (uint32_t)item), wanted);
}

size_t window_count_matches(const struct window *window, const char *wanted)
{
	size_t count = 0;

	for (size_t item = 0; item < window->item_count; item++)
		count += matches(window, item, wanted);
	return count;
}

void window_find(struct window *window, const char *wanted, int step)
{
	const size_t count = window->item_count, start = window_item(window);

	for (size_t distance = step != 0; distance < count; distance++) {
		const size_t item =
			(step < 0 ? start + count - distance : start + distance) % count;

		if (matches(window, item, wanted)) {
			window_go_to(window, (uint32_t)item);
			return;
		}
	}
}

/* Of the columns; or 0 if they are to scroll with the rest. */
static size_t fixed_width(const struct screen *screen, struct window_line *line)
{
	const size_t width = screen_measure(screen, buffer_string(&line->columns));

	return width + NAME_ROOM <= screen_width(screen) ? width : 0;
}

/* Deep in a graph, the indent alone may be wider than the screen. */
static void follow_cursor(struct window *window, struct window_line *line)
{
	const struct screen *screen = window->screen;
	const size_t page = page_rows(window);

	window->top = MIN(window->top, window->cursor);
	window->top = MAX(window->top + page, window->cursor + 1) - page;
	if (!window->rows.count || window->is_shifted_by_hand)
		return;
	window->type->put_row(window, window->rows.items[window->cursor], line);

	const size_t fixed = fixed_width(screen, line), room = screen_width(screen) - fixed;
	const size_t start = screen_measure(screen, buffer_string(&line->indent)) +
			     screen_measure(screen, buffer_string(&line->columns)) - fixed;
	const size_t needed =
		MIN(screen_measure(screen, buffer_string(&line->text)), MIN(NAME_ROOM, room / 2));

	if (line->indent.size && (start < window->shift || start + needed > window->shift + room))
		window->shift = start + needed <= room ? 0 : start - MIN(start, room / 3);
	line->columns.size = line->indent.size = line->text.size = 0;
}

/* It empties the line. */
static void draw_line(struct screen *screen, struct screen_place place, struct window_line *line)
{
	const size_t fixed = fixed_width(screen, line);

	if (fixed) {
		screen_put(screen, (struct screen_place){ place.row, 0, fixed, 0, place.style },
			   buffer_string(&line->columns));
		line->columns.size = 0;
	}
	buffer_put(&line->columns, line->indent.data, line->indent.size);
	buffer_put(&line->columns, line->text.data, line->text.size);
	place.column = fixed;
	place.width = screen_width(screen);
	place.shift = fixed && place.style == STYLE_BAR ? 0 : place.shift;
	screen_put(screen, place, buffer_string(&line->columns));
	line->columns.size = line->indent.size = line->text.size = 0;
}

void window_draw(struct window *window, struct screen *screen, const char *wanted)
{
	struct window_line line = { 0 };

	follow_cursor(window, &line);
	window->type->put_title(window, &line);
	draw_line(screen, (struct screen_place){ .shift = window->shift, .style = STYLE_BAR },
		  &line);
	for (size_t i = 0; i < page_rows(window); i++) {
		const size_t index = window->top + i;
		struct screen_place place = { .row = i + 1, .shift = window->shift };

		if (index < window->rows.count) {
			const struct window_row row = window->rows.items[index];

			window->type->put_row(window, row, &line);
			place.style = index == window->cursor ? STYLE_CURSOR
				      : !row.is_gap && matches(window, row.item, wanted)
					      ? STYLE_MATCH
					      : STYLE_PLAIN;
		}
		draw_line(screen, place, &line);
	}
	buffer_free(&line.columns);
	buffer_free(&line.indent);
	buffer_free(&line.text);
}

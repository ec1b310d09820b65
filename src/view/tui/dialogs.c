#include "view/tui/dialogs.h"

enum {
	BORDERS = 2,
	FIELDS_HEADING_LINES = 2,
	SEARCH_LIMIT_BYTES = 1024
};

struct box {
	const char *const *lines;
	size_t count;
	size_t focus; /* a line that stays in view */
	bool marks_focus;
};

static size_t box_height(const struct screen *screen, size_t count)
{
	return MIN(count, MAX(screen_height(screen), BORDERS + 1) - BORDERS);
}

static void put_border(struct screen *screen, struct screen_place place, const char *left,
		       const char *right)
{
	SCOPED struct buffer text = { 0 };

	buffer_put_text(&text, screen_symbol(screen, left, "+"));
	for (size_t i = BORDERS; i < place.width; i++)
		buffer_put_text(&text, screen_symbol(screen, "─", "-"));
	buffer_put_text(&text, screen_symbol(screen, right, "+"));
	screen_put(screen, place, buffer_string(&text));
}

/* Shows it in the middle of the screen, and waits for a key. */
static int ask(const struct backdrop *backdrop, const struct box *box)
{
	struct screen *screen = backdrop->screen;
	const size_t height = box_height(screen, box->count), rows = screen_height(screen);
	const size_t top = MAX(box->focus + 1, height) - height, columns = screen_width(screen);
	size_t width = 0;

	for (size_t i = 0; i < box->count; i++)
		width = MAX(width, strlen(box->lines[i]));
	width = MIN(width + 2, MAX(columns, BORDERS + 2) - BORDERS);

	struct screen_place place = { (rows - MIN(rows, height + BORDERS)) / 2,
				      (columns - MIN(columns, width + BORDERS)) / 2,
				      width + BORDERS };

	backdrop->draw(backdrop->context);
	put_border(screen, place, "┌", "┐");
	for (size_t i = top; i < top + height; i++) {
		const char *side = screen_symbol(screen, "│", "|");
		SCOPED char *frame = string_format("%s%*s%s", side, (int)width, "", side);

		place.row++;
		screen_put(screen, place, frame);
		screen_put(screen,
			   (struct screen_place){ place.row, place.column + 2, width - 2, 0,
						  box->marks_focus && i == box->focus
							  ? STYLE_CURSOR
							  : STYLE_PLAIN },
			   box->lines[i]);
	}
	place.row++;
	put_border(screen, place, "└", "┘");
	screen_show(screen);
	return screen_key(screen);
}

/* Returns false if the key is not for moving. */
static bool move_focus(struct box *box, int key, size_t lowest)
{
	const bool is_up = key == PRESS_UP || key == 'k', is_down = key == PRESS_DOWN || key == 'j';

	box->focus = MAX(box->focus, lowest);
	box->focus -= is_up && box->focus > lowest;
	box->focus += is_down && box->focus + 1 < box->count;
	return is_up || is_down;
}

void dialog_help(const struct backdrop *backdrop)
{
	static const char *const lines[] = {
		"Keys (any other closes this box)",
		"",
		"Up Down k j    move; also PgUp, PgDn, Home and End",
		"Left Right     scroll sideways",
		"z              put the cursor's line in the middle",
		"G  g           the whole call graph; this function's",
		"R  r           the report; this function in it",
		"I              the recording's info and losses",
		"S              choose a program, process or thread",
		"Enter          fold or unfold; or choose",
		"c  e           fold, or unfold, the children",
		"C  E           fold, or unfold, all that lies below",
		"n  p           the next sibling; the previous one",
		"u  l           the parent; the longest child",
		"s              sort the report by the next column",
		"f              choose the columns",
		"/              search; Esc ends the search",
		"> N  < P       the next match; the previous one",
		"O              open the source in an editor",
		"v              show the cursor's position",
		"h ?            this help",
		"q              quit",
	};
	struct box box = { lines, COUNT_OF(lines) };

	for (;;) {
		const int key = ask(backdrop, &box);
		const size_t height = box_height(backdrop->screen, box.count);

		if (key != PRESS_NOTHING &&
		    (height == box.count || !move_focus(&box, key, height - 1)))
			return;
	}
}

bool dialog_fields(const struct backdrop *backdrop, const char *const *names,
		   struct column_list *fields)
{
	SCOPED ARRAY(const char *) lines = { 0 };
	char *choices[COLUMN_LIMIT];
	size_t count = 0;
	int key = PRESS_NOTHING;

	ARRAY_PUSH(lines, "Columns: Space marks, Enter applies, q cancels");
	ARRAY_PUSH(lines, "");
	for (; count < COLUMN_LIMIT && names[count]; count++) {
		choices[count] = string_format(
			"[%c] %s", memchr(fields->items, (int)count, fields->count) ? 'x' : ' ',
			names[count]);
		ARRAY_PUSH(lines, choices[count]);
	}

	struct box box = { lines.items, lines.count, FIELDS_HEADING_LINES, .marks_focus = true };

	while (count && key != PRESS_ENTER && key != PRESS_ESCAPE && key != PRESS_HANG_UP &&
	       key != 'q' && key != 'f') {
		char *mark = choices[box.focus - FIELDS_HEADING_LINES] + 1;

		if ((key = ask(backdrop, &box)) == ' ')
			*mark = *mark == 'x' ? ' ' : 'x';
		move_focus(&box, key, FIELDS_HEADING_LINES);
	}
	if (key == PRESS_ENTER)
		fields->count = 0;
	for (size_t i = 0; i < count; i++) {
		if (key == PRESS_ENTER && choices[i][1] == 'x')
			fields->items[fields->count++] = (uint8_t)i;
		free(choices[i]);
	}
	return key == PRESS_ENTER;
}

static int prompt(const struct backdrop *backdrop, const char *typed)
{
	struct screen *screen = backdrop->screen;
	SCOPED char *line = string_format("Search: %s_", typed);
	const size_t width = screen_width(screen);

	backdrop->draw(backdrop->context);
	screen_put(screen,
		   (struct screen_place){ screen_height(screen) - 1, 0, width,
					  MAX(screen_measure(screen, line), width) - width,
					  STYLE_BAR },
		   line);
	screen_show(screen);
	return screen_key(screen);
}

bool dialog_search(const struct backdrop *backdrop, struct buffer *wanted)
{
	SCOPED struct buffer typed = { 0 };

	for (int key; (key = prompt(backdrop, buffer_string(&typed))) != PRESS_ENTER;) {
		if (key == PRESS_ESCAPE || key == PRESS_HANG_UP)
			return false;
		if (key == PRESS_ERASE)
			while (typed.size && (typed.data[--typed.size] & 0xc0) == 0x80)
				continue;
		else if (key >= ' ' && key <= UINT8_MAX && typed.size < SEARCH_LIMIT_BYTES)
			buffer_put_byte(&typed, (uint8_t)key);
	}
	wanted->size = 0;
	buffer_put(wanted, typed.data, typed.size);
	return true;
}

/*
 * A list that scrolls, between a title and the status line. It shows items, which are numbered
 * from 0. Some may be folded away, and a gap may come before any.
 */
#pragma once

#include "query/name_groups.h"
#include "view/tui/screen.h"

#define WINDOW_NO_NAME UINT32_MAX

struct window_row {
	uint32_t item;
	bool is_gap; /* before the item; the cursor skips it */
};

/* The parts of a row. When the text scrolls sideways, the columns stay if there is room. */
struct window_line {
	struct buffer columns, indent, text;
};

struct window;

struct window_type {
	const char *name;
	void (*put_title)(const struct window *window, struct window_line *line);
	void (*put_row)(const struct window *window, struct window_row row,
			struct window_line *line);
	/* What a search looks at. */
	const char *(*text_of)(const struct window *window, uint32_t item);
	/* The rest may be NULL. This gives the item's place in `names`, or WINDOW_NO_NAME. */
	uint32_t (*name_of)(const struct window *window, uint32_t item);
	/* Gives the item a row. */
	void (*reveal)(struct window *window, uint32_t item);
	void (*take_key)(struct window *window, int key);
};

/* The first member of each kind of window. */
struct window {
	const struct window_type *type; /* or NULL, until it is opened */
	const struct screen *screen;
	const struct name_groups *names; /* or NULL */
	size_t item_count;
	ARRAY(struct window_row) rows; /* by item */
	size_t cursor, top;	       /* rows */
	size_t shift;		       /* columns */
	bool is_shifted_by_hand;       /* since the cursor last moved */
};

/* Gives each item a row. */
void window_list_all(struct window *window, size_t item_count);
void window_close(struct window *window);

/* The item at the cursor; or 0, in an empty window. */
uint32_t window_item(const struct window *window);
uint32_t window_name(const struct window *window);
void window_go_to(struct window *window, uint32_t item);
void window_take_key(struct window *window, int key);

size_t window_count_matches(const struct window *window, const char *wanted);
/* Goes `step` items at a time, round the ends, from the cursor. A step of 0 starts on it. */
void window_find(struct window *window, const char *wanted, int step);

/* Draws all but the last row of the screen. It marks what matches `wanted`, unless that is empty.
 */
void window_draw(struct window *window, struct screen *screen, const char *wanted);

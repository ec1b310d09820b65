/* The whole terminal as rows of text, and its keys. Only this module knows ncurses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* A key is one of these, or a byte. */
enum {
	PRESS_ENTER = '\n',
	PRESS_ESCAPE = 27,
	PRESS_ERASE = 127,
	PRESS_UP = 256,
	PRESS_DOWN,
	PRESS_LEFT,
	PRESS_RIGHT,
	PRESS_PAGE_UP,
	PRESS_PAGE_DOWN,
	PRESS_HOME,
	PRESS_END,
	PRESS_NOTHING, /* but the screen must be drawn again, as after a change of size */
	PRESS_HANG_UP
};

enum screen_style {
	STYLE_PLAIN,
	STYLE_BAR,
	STYLE_CURSOR,
	STYLE_MATCH
};

/* A part of one row. */
struct screen_place {
	size_t row, column, width;
	size_t shift; /* how many columns of the text lie to its left, unseen */
	enum screen_style style;
};

struct screen;

/* Checks that there is a terminal, and leaves it as it is. Close the screen even if this fails. */
int screen_open(struct screen **screen, struct error *error);
void screen_close(struct screen *screen);
/* Takes the terminal over, and hands it back. They may alternate. */
int screen_enter(struct screen *screen, struct error *error);
void screen_leave(struct screen *screen);

size_t screen_height(const struct screen *screen);
size_t screen_width(const struct screen *screen);
/* Whichever the locale can show. */
const char *screen_symbol(const struct screen *screen, const char *unicode, const char *ascii);
/* The columns that a text takes. */
size_t screen_measure(const struct screen *screen, const char *text);

/* Fills the place. The text is UTF-8, and may have the codes of base/color.h. */
void screen_put(struct screen *screen, struct screen_place place, const char *text);
void screen_show(struct screen *screen);
/* Waits for one. */
int screen_key(struct screen *screen);

#include "view/tui/screen.h"

#define NCURSES_NOMACROS
#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/progress.h"
#include "view/library.h"
#include "view/tui/terminal.h"

/* clang-format off */
#define CURSES_SYMBOLS(X)                                                                          \
	X(cbreak) X(clearok) X(curs_set) X(endwin) X(getmaxx) X(getmaxy) X(init_pair) X(keypad)    \
	X(newterm) X(noecho) X(set_escdelay) X(start_color) X(stdscr) X(tigetstr)                  \
	X(use_default_colors) X(waddnwstr) X(wattr_set) X(wgetch) X(wmove) X(wrefresh)
/* clang-format on */

enum {
	ESCAPE_DELAY_MS = 100,
	REDRAW_KEY = 'L' - '@',
	BAR_PAIR = COLOR_WHITE + 1, /* each pair before it has the colour of its number */
	ESCAPE_WIDTH = 4
};

struct screen {
	struct {
		CURSES_SYMBOLS(LIBRARY_MEMBER)
	};
	FILE *input;
	WINDOW *window; /* or NULL, until it is first entered */
	bool is_entered, has_unicode, has_colors;
	struct sigaction on_stop; /* ncurses's, while the screen is left */
};

/* One character of a text, as it is shown. */
struct glyph {
	wchar_t shown[ESCAPE_WIDTH + 1];
	size_t width;
	short color;
};

int screen_open(struct screen **out, struct error *error)
{
	static const char *const files[] = { "libncursesw.so.6", NULL }, *const symbols[] = {
		CURSES_SYMBOLS(LIBRARY_NAME) NULL
	};
	struct screen *screen = *out = memory_zeroed(1, sizeof(*screen));

	if (isatty(STDOUT_FILENO))
		screen->input = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
	if (!screen->input)
		return error_set(
			error, ENOTTY,
			"`weft tui` needs a terminal (`weft graph` and `weft report` print "
			"the same figures)");
	return library_load(&(struct library){ "ncurses", "libncursesw6", files, symbols }, screen,
			    error);
}

static int start_curses(struct screen *screen, struct error *error)
{
	const char *type = getenv("TERM");

	setlocale(LC_CTYPE, "");
	screen->has_unicode = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
	if (!screen->newterm(NULL, stdout, screen->input))
		return error_set(error, ENOTTY,
				 "cannot draw on a terminal of the unknown type '%s' (set TERM, as "
				 "to xterm)",
				 type ? type : "");
	screen->window = *screen->stdscr;
	if (!screen->tigetstr("cup"))
		return error_set(
			error, ENOTTY,
			"cannot draw on a terminal of the type '%s', which cannot move its "
			"cursor (set TERM, as to xterm)",
			type);
	screen->cbreak();
	screen->noecho();
	screen->keypad(screen->window, true);
	screen->set_escdelay(ESCAPE_DELAY_MS);
	screen->curs_set(0);
	screen->has_colors = screen->start_color() == OK && screen->use_default_colors() == OK &&
			     screen->init_pair(BAR_PAIR, COLOR_WHITE, COLOR_BLUE) == OK;
	for (short color = COLOR_RED; screen->has_colors && color <= COLOR_WHITE; color++)
		screen->init_pair(color, color, -1);
	return 0;
}

int screen_enter(struct screen *screen, struct error *error)
{
	static const char *const undoing[] = { "sgr0", "clear", "cnorm", "rmkx", "rmcup" };
	int result = 0;

	progress_end();
	terminal_take();
	screen->is_entered = true;
	if (screen->window)
		sigaction(SIGTSTP, &screen->on_stop, NULL);
	else
		result = start_curses(screen, error);
	for (size_t i = 0; result == 0 && i < COUNT_OF(undoing); i++)
		terminal_undo_with(screen->tigetstr(undoing[i]));
	return result;
}

/* After Ctrl-Z, ncurses would draw again, over whatever has the terminal then. */
void screen_leave(struct screen *screen)
{
	if (!screen->is_entered)
		return;
	if (screen->window)
		screen->endwin();
	sigaction(SIGTSTP, NULL, &screen->on_stop);
	if (screen->on_stop.sa_handler != SIG_IGN)
		signal(SIGTSTP, SIG_DFL);
	terminal_release();
	screen->is_entered = false;
}

void screen_close(struct screen *screen)
{
	if (!screen)
		return;
	screen_leave(screen);
	if (screen->input && screen->input != stdin)
		fclose(screen->input);
	free(screen);
}

size_t screen_height(const struct screen *screen)
{
	return (size_t)screen->getmaxy(screen->window);
}

size_t screen_width(const struct screen *screen)
{
	return (size_t)screen->getmaxx(screen->window);
}

const char *screen_symbol(const struct screen *screen, const char *unicode, const char *ascii)
{
	return screen->has_unicode ? unicode : ascii;
}

/* A byte that the terminal cannot show becomes an escape. Returns false at the end. */
static bool next_glyph(const struct screen *screen, const char **text, struct glyph *glyph)
{
	for (char *end; strncmp(*text, "\033[", 2) == 0; *text = end + (*end == 'm')) {
		const unsigned long code = strtoul(*text + 2, &end, 10);

		glyph->color =
			code >= 30 && code % 10 <= COLOR_WHITE ? (short)(code % 10) : (short)0;
	}
	if (!**text)
		return false;

	const size_t size = mbrtowc(glyph->shown, *text, MB_CUR_MAX, &(mbstate_t){ 0 });
	const bool is_known =
		size <= MB_CUR_MAX && (screen->has_unicode || (uint8_t) * *text < 0x80);
	const int width = is_known ? wcwidth(glyph->shown[0]) : -1;

	glyph->shown[1] = 0;
	if (width < 0)
		swprintf(glyph->shown, COUNT_OF(glyph->shown), L"\\x%02x", (uint8_t) * *text);
	glyph->width = width < 0 ? ESCAPE_WIDTH : (size_t)width;
	*text += width < 0 ? 1 : size;
	return true;
}

size_t screen_measure(const struct screen *screen, const char *text)
{
	size_t width = 0;

	for (struct glyph glyph; next_glyph(screen, &text, &glyph);)
		width += glyph.width;
	return width;
}

static void set_style(const struct screen *screen, enum screen_style style, short color)
{
	const attr_t attributes[] = { [STYLE_PLAIN] = A_NORMAL,
				      [STYLE_BAR] =
					      screen->has_colors ? A_BOLD : A_BOLD | A_REVERSE,
				      [STYLE_CURSOR] = A_REVERSE,
				      [STYLE_MATCH] = A_BOLD | A_UNDERLINE };

	if (!screen->has_colors || style == STYLE_CURSOR)
		color = 0;
	else if (style == STYLE_BAR)
		color = BAR_PAIR;
	screen->wattr_set(screen->window, attributes[style], color, NULL);
}

/* A wide character that an edge would cut is left blank. */
void screen_put(struct screen *screen, struct screen_place place, const char *text)
{
	const size_t room = screen_width(screen) - MIN(screen_width(screen), place.column);
	const size_t end = place.shift + MIN(place.width, room);
	struct glyph glyph = { 0 };

	if (screen->wmove(screen->window, (int)place.row, (int)place.column) != OK)
		return;
	set_style(screen, place.style == STYLE_MATCH ? STYLE_PLAIN : place.style, 0);
	for (size_t at = place.shift; at < end; at++)
		screen->waddnwstr(screen->window, L" ", 1);
	for (size_t at = 0;
	     next_glyph(screen, &text, &glyph) && at + glyph.width <= end && at < end;
	     at += glyph.width) {
		if (at < place.shift + !glyph.width)
			continue;
		screen->wmove(screen->window, (int)place.row,
			      (int)(place.column + at - place.shift));
		set_style(screen, place.style, glyph.color);
		screen->waddnwstr(screen->window, glyph.shown, -1);
	}
}

void screen_show(struct screen *screen)
{
	screen->wrefresh(screen->window);
}

int screen_key(struct screen *screen)
{
	static const struct {
		int theirs, ours;
	} keys[] = { { KEY_UP, PRESS_UP },	     { KEY_DOWN, PRESS_DOWN },
		     { KEY_LEFT, PRESS_LEFT },	     { KEY_RIGHT, PRESS_RIGHT },
		     { KEY_PPAGE, PRESS_PAGE_UP },   { KEY_NPAGE, PRESS_PAGE_DOWN },
		     { KEY_HOME, PRESS_HOME },	     { KEY_END, PRESS_END },
		     { KEY_ENTER, PRESS_ENTER },     { '\r', PRESS_ENTER },
		     { KEY_BACKSPACE, PRESS_ERASE }, { '\b', PRESS_ERASE } };

	errno = 0;

	const int key = screen->wgetch(screen->window);

	if (key == ERR && errno == EAGAIN)
		poll(&(struct pollfd){ fileno(screen->input), POLLIN }, 1, -1);
	else if (key == ERR && errno != EINTR)
		return PRESS_HANG_UP;
	if (key == REDRAW_KEY)
		screen->clearok(screen->window, true);
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		if (key == keys[i].theirs)
			return keys[i].ours;
	return key < 0 || key > UINT8_MAX || key == REDRAW_KEY ? PRESS_NOTHING : key;
}

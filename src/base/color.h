/* Colour in text. Views write a terminal's escape codes, and HTML is made from those. */
#pragma once

#include "base/buffer.h"

enum color {
	COLOR_NONE,
	COLOR_RED,
	COLOR_GREEN,
	COLOR_BLUE,
	COLOR_YELLOW,
	COLOR_MAGENTA,
	COLOR_CYAN,
	COLOR_BOLD,
	COLOR_GRAY
};

/* COLOR_NONE if there is no such colour. */
enum color color_named(const char *name);
/* Both do nothing for COLOR_NONE. */
void color_begin(struct buffer *out, enum color color);
void color_end(struct buffer *out, enum color color);
void color_put(struct buffer *out, enum color color, const char *text);
/* DURATION_WIDTH characters. With colour, the unit shows how long it is. */
void color_put_duration(struct buffer *out, uint64_t ns, bool has_color);
/* uftrace's columns leave a time of zero blank. */
void color_put_duration_or_blank(struct buffer *out, uint64_t ns, bool has_color);
void color_to_html(struct buffer *out, const uint8_t *text, size_t size);

#include "base/color.h"

#include "base/duration.h"

static const struct {
	const char *name, *code, *html;
} colors[] = {
	[COLOR_NONE] = { "", "\033[0m", "</span>" },
	[COLOR_RED] = { "red", "\033[91m", "<span style='color:red'>" },
	[COLOR_GREEN] = { "green", "\033[32m", "<span style='color:green'>" },
	[COLOR_BLUE] = { "blue", "\033[94m", "<span style='color:blue'>" },
	[COLOR_YELLOW] = { "yellow", "\033[33m", "<span style='color:yellow'>" },
	[COLOR_MAGENTA] = { "magenta", "\033[35m", "<span style='color:magenta'>" },
	[COLOR_CYAN] = { "cyan", "\033[36m", "<span style='color:cyan'>" },
	[COLOR_BOLD] = { "bold", "\033[1m", "<span style='font-weight:bold'>" },
	[COLOR_GRAY] = { "gray", "\033[90m", "<span style='color:gray'>" },
};

enum color color_named(const char *name)
{
	for (enum color color = COLOR_RED; color < COUNT_OF(colors); color++)
		if (strcmp(name, colors[color].name) == 0)
			return color;
	return COLOR_NONE;
}

void color_begin(struct buffer *out, enum color color)
{
	if (color)
		buffer_put_text(out, colors[color].code);
}

void color_end(struct buffer *out, enum color color)
{
	if (color)
		buffer_put_text(out, colors[COLOR_NONE].code);
}

void color_put(struct buffer *out, enum color color, const char *text)
{
	color_begin(out, color);
	buffer_put_text(out, text);
	color_end(out, color);
}

void color_put_duration(struct buffer *out, uint64_t ns, bool has_color)
{
	enum {
		UNIT_WIDTH = 2
	};
	uint8_t text[DURATION_WIDTH + 1] = { 0 };

	duration_write(text, ns);
	buffer_put(out, text, DURATION_WIDTH - UNIT_WIDTH);
	color_put(out,
		  !has_color || ns < NS_PER_MS ? COLOR_NONE
		  : ns < NS_PER_S	       ? COLOR_GREEN
		  : ns < 60 * NS_PER_S	       ? COLOR_YELLOW
					       : COLOR_RED,
		  (const char *)text + DURATION_WIDTH - UNIT_WIDTH);
}

void color_put_duration_or_blank(struct buffer *out, uint64_t ns, bool has_color)
{
	if (ns)
		color_put_duration(out, ns, has_color);
	else
		buffer_printf(out, "%*s", DURATION_WIDTH, "");
}

/* Returns the length of the code. */
static size_t put_code(struct buffer *out, const uint8_t *text, size_t size)
{
	for (size_t i = 0; i < COUNT_OF(colors); i++) {
		const size_t length = strlen(colors[i].code);

		if (length <= size && memcmp(text, colors[i].code, length) == 0) {
			buffer_put_text(out, colors[i].html);
			return length;
		}
	}
	return 1;
}

void color_to_html(struct buffer *out, const uint8_t *text, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		if (text[i] == '\033')
			i += put_code(out, text + i, size - i) - 1;
		else if (text[i] == '<' || text[i] == '>' || text[i] == '&')
			buffer_put_text(out, text[i] == '<'   ? "&lt;"
					     : text[i] == '>' ? "&gt;"
							      : "&amp;");
		else
			buffer_put_byte(out, text[i]);
	}
}

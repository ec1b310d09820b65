#include "base/text.h"

/* The length of the printable non-ASCII character at `at`, or 0 if there is none. */
static size_t printable_length(const uint8_t *at, size_t left)
{
	static const uint32_t smallest[] = { 0, 0, 0xa0, 0x800, 0x10000 };
	const size_t length = at[0] >= 0xf8   ? 0
			      : at[0] >= 0xf0 ? 4
			      : at[0] >= 0xe0 ? 3
			      : at[0] >= 0xc0 ? 2
					      : 0;

	if (length == 0 || length > left)
		return 0;

	uint32_t code = at[0] & (0x7fU >> length);

	for (size_t i = 1; i < length; i++) {
		if ((at[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (at[i] & 0x3fU);
	}

	const bool surrogate = code >= 0xd800 && code <= 0xdfff;
	const bool reorders =
		(code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);

	return code < smallest[length] || code > 0x10ffff || surrogate || reorders ? 0 : length;
}

static void escape(struct buffer *out, const uint8_t *text, size_t size, bool quoted)
{
	for (size_t i = 0; i < size; i++) {
		const uint8_t byte = text[i];
		const size_t length = byte > 0x7f ? printable_length(text + i, size - i) : 0;

		if (length) {
			buffer_put(out, text + i, length);
			i += length - 1;
		} else if (quoted && (byte == '"' || byte == '\\')) {
			buffer_printf(out, "\\%c", byte);
		} else if (byte >= ' ' && byte < 0x7f) {
			buffer_put_byte(out, byte);
		} else if (byte == '\n' || byte == '\t') {
			buffer_put_text(out, byte == '\n' ? "\\n" : "\\t");
		} else {
			buffer_printf(out, "\\x%02x", byte);
		}
	}
}

void text_escape(struct buffer *out, const char *text, size_t size)
{
	escape(out, (const uint8_t *)text, size, false);
}

void text_quote(struct buffer *out, const char *text, size_t size)
{
	buffer_put_byte(out, '"');
	escape(out, (const uint8_t *)text, size, true);
	buffer_put_byte(out, '"');
}

char *text_escaped(const char *text)
{
	struct buffer out = { 0 };

	text_escape(&out, text, strlen(text));
	return buffer_string(&out);
}

bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
	const size_t length = strlen(text), tail = strlen(suffix);

	return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

bool text_is_one_of(const char *text, const char *const *list)
{
	while (*list && strcmp(text, *list) != 0)
		list++;
	return *list != NULL;
}

#include "base/text.h"

#include <stdio.h>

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

/* Whether eight bytes are all printable ASCII, and none is a quote or a backslash. */
static bool are_plain(const uint8_t *text)
{
	const uint64_t ones = UINT64_MAX / 0xff;
	uint64_t word;

	memcpy(&word, text, sizeof(word));
	return !((word | (word + ones) | (word - ' ' * ones) | ((word ^ '"' * ones) - ones) |
		  ((word ^ '\\' * ones) - ones)) &
		 0x80 * ones);
}

static void escape(struct buffer *out, const uint8_t *text, size_t size, bool quoted)
{
	static const uint8_t digits[] = "0123456789abcdef";
	uint8_t *at = buffer_reserve(out, 4 * size);

	for (size_t i = 0; i < size; i++) {
		for (; size - i > sizeof(uint64_t) && are_plain(text + i); i += sizeof(uint64_t))
			at = mempcpy(at, text + i, sizeof(uint64_t));

		const uint8_t byte = text[i];
		const bool is_plain = byte >= ' ' && byte < 0x7f;

		if (LIKELY(is_plain && !(quoted && (byte == '"' || byte == '\\')))) {
			*at++ = byte;
			continue;
		}

		const size_t length = byte > 0x7f ? printable_length(text + i, size - i) : 0;

		if (length) {
			at = mempcpy(at, text + i, length);
			i += length - 1;
		} else if (is_plain || byte == '\n' || byte == '\t') {
			*at++ = '\\';
			*at++ = is_plain ? byte : byte == '\n' ? 'n' : 't';
		} else {
			at = mempcpy(at,
				     (uint8_t[]){ '\\', 'x', digits[byte >> 4], digits[byte & 15] },
				     4);
		}
	}
	buffer_commit(out, at);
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

/* Escaped text has no control character and is valid UTF-8, so quoting it makes it JSON. */
void text_json(struct buffer *out, const char *text, size_t size)
{
	SCOPED struct buffer escaped = { 0 };

	buffer_put_byte(out, '"');
	for (size_t start = 0, end; start < size; start = end + 1) {
		for (end = start; end < size && text[end] != '\n' && text[end] != '\t';)
			end++;
		escaped.size = 0;
		text_escape(&escaped, text + start, end - start);
		escape(out, escaped.data, escaped.size, true);
		escape(out, (const uint8_t *)text + end, end < size, true);
	}
	buffer_put_byte(out, '"');
}

size_t text_distance(const char *a, const char *b)
{
	const size_t length = strlen(b);
	SCOPED size_t *row = memory_zeroed(length + 1, sizeof(*row));

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (; *a; a++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			const size_t changed = diagonal + (*a != b[j - 1]),
				     moved = MIN(row[j], row[j - 1]) + 1;

			diagonal = row[j];
			row[j] = MIN(changed, moved);
		}
	}
	return row[length];
}

const char *text_nearer(const char *wanted, const char *best, const char *other)
{
	return other && (!best || text_distance(wanted, other) < text_distance(wanted, best))
		       ? other
		       : best;
}

bool text_is_slip_of(const char *typed, const char *meant)
{
	for (; *typed && *typed == *meant; typed++)
		meant++;
	return text_distance(typed, meant) == 1 ||
	       (typed[0] && meant[0] && typed[0] == meant[1] && typed[1] == meant[0] &&
		strcmp(typed + 2, meant + 2) == 0);
}

char *text_escaped(const char *text)
{
	struct buffer out = { 0 };

	text_escape(&out, text, strlen(text));
	return buffer_string(&out);
}

char *text_hex(const uint8_t *bytes, size_t size)
{
	struct buffer out = { 0 };

	for (size_t i = 0; i < size; i++)
		buffer_printf(&out, "%02x", bytes[i]);
	return buffer_string(&out);
}

char *text_trim(char *text, const char *letters)
{
	text += strspn(text, letters);
	for (size_t length = strlen(text); length && strchr(letters, text[length - 1]);)
		text[--length] = 0;
	return text;
}

bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_starts_with_any(const char *text, const char *const *prefixes)
{
	while (*prefixes && !text_starts_with(text, *prefixes))
		prefixes++;
	return *prefixes;
}

bool text_ends_with(const char *text, const char *suffix)
{
	const size_t length = strlen(text), tail = strlen(suffix);

	return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

uint64_t text_number_after(const char *text, const char *key)
{
	const char *at = strstr(text, key);

	return at ? strtoull(at + strlen(key), NULL, 10) : 0;
}

bool text_is_one_of(const char *text, const char *const *list)
{
	while (*list && strcmp(text, *list) != 0)
		list++;
	return *list != NULL;
}

bool text_is_word_of(const char *text, const char *words)
{
	const size_t length = strlen(text);

	for (const char *at = words; length && (at = strstr(at, text)); at++)
		if ((at == words || at[-1] == ' ') && (!at[length] || at[length] == ' '))
			return true;
	return false;
}

bool text_is_digits(const char *text)
{
	return text[0] && !text[strspn(text, "0123456789")];
}

bool text_parse_number(const char *text, uint64_t lowest, uint64_t highest, uint64_t *number)
{
	*number = strtoull(text, NULL, 10);
	return text_is_digits(text) && *number >= lowest && *number <= highest;
}

/* Takes one part of a glob that is not a star, and moves past it. */
static bool takes_letter(const char **at, const char *end, char letter)
{
	const char *first = *at + 1;
	const bool is_negated = first < end && (*first == '!' || *first == '^');
	const char *close = **at == '[' && end - first > is_negated + 1
				    ? memchr(first + is_negated + 1, ']',
					     (size_t)(end - first - is_negated - 1))
				    : NULL;
	bool is_in_set = false;

	if (!close)
		return *(*at)++ == letter || first[-1] == '?';
	for (const char *item = first + is_negated; item < close; item++) {
		const char *last = close - item > 2 && item[1] == '-' ? item + 2 : item;

		is_in_set |= (uint8_t)letter >= (uint8_t)*item && (uint8_t)letter <= (uint8_t)*last;
		item = last;
	}
	*at = close + 1;
	return is_in_set != is_negated;
}

/* After a mismatch, the last star takes one more letter. */
bool text_matches_glob(const char *text, size_t size, const char *glob, size_t glob_size)
{
	const char *const end = glob + glob_size, *star = NULL;

	for (size_t at = 0, star_at = 0;;) {
		if (glob < end && *glob == '*') {
			star = ++glob;
			star_at = at;
		} else if (at == size) {
			return glob == end;
		} else if (glob < end && takes_letter(&glob, end, text[at])) {
			at++;
		} else if (star) {
			glob = star;
			at = ++star_at;
		} else {
			return false;
		}
	}
}

void text_format_within(char *out, size_t size, const char *format, va_list args)
{
	static const char gap[] = "...";
	char *whole = NULL;
	const int length = vasprintf(&whole, format, args);
	const size_t half = (size - sizeof(gap)) / 2;

	if (length < 0)
		snprintf(out, size, "%s", format);
	else if ((size_t)length < size)
		memcpy(out, whole, (size_t)length + 1);
	else
		snprintf(out, size, "%.*s%s%s", (int)half, whole, gap, whole + length - half);
	if (length >= 0)
		free(whole);
}

void text_json_after(struct buffer *out, const char *before, const char *text)
{
	if (!text)
		return;
	buffer_put_text(out, before);
	text_json(out, text, strlen(text));
}

void text_put_character(struct buffer *out, uint32_t character)
{
	const int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

	buffer_put_byte(out, (uint8_t)((more ? 0xff80U >> more : 0) | character >> 6 * more));
	for (int i = more; i-- > 0;)
		buffer_put_byte(out, 0x80 | (character >> 6 * i & 0x3f));
}

/* A spreadsheet would run a text that starts like a formula. */
void text_csv(struct buffer *out, const char *text, bool is_number)
{
	const bool is_formula =
		!is_number && text[strspn(text, " ")] && strchr("=+-@", text[strspn(text, " ")]);
	const bool needs_quotes = is_formula || strpbrk(text, "\",;");

	buffer_put_text(out, is_formula ? "\"'" : needs_quotes ? "\"" : "");
	for (; *text; text++)
		buffer_put(out, *text == '"' ? "\"\"" : text, *text == '"' ? 2 : 1);
	buffer_put_text(out, needs_quotes ? "\"" : "");
}

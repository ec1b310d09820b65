#include "base/number.h"

enum {
	ROOM = 32
};

/* Writes backwards, and returns the start. */
static inline char *digits_before(char *end, uint64_t value, unsigned base)
{
	do
		*--end = "0123456789abcdef"[value % base];
	while (value /= base);
	return end;
}

/* A copy of a fixed size needs no call. `text` has twice ROOM bytes, and ends in their middle. */
static inline void put(struct buffer *out, const char *text, const char *start)
{
	memcpy(buffer_reserve(out, ROOM), start, ROOM);
	out->size += (size_t)(text + ROOM - start);
}

void number_put(struct buffer *out, uint64_t value)
{
	char text[2 * ROOM] = { 0 };

	put(out, text, digits_before(text + ROOM, value, 10));
}

void number_put_signed(struct buffer *out, int64_t value)
{
	if (value < 0)
		buffer_put_byte(out, '-');
	number_put(out, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void number_put_hex(struct buffer *out, uint64_t value)
{
	char text[2 * ROOM] = { 0 };

	if (value)
		buffer_put_text(out, "0x");
	put(out, text, digits_before(text + ROOM, value, 16));
}

void number_put_octal(struct buffer *out, uint64_t value)
{
	char text[2 * ROOM] = { 0 };

	if (value)
		buffer_put_byte(out, '0');
	put(out, text, digits_before(text + ROOM, value, 8));
}

void number_put_thousandths(struct buffer *out, uint64_t thousandths, size_t width)
{
	char text[2 * ROOM];

	memset(text, ' ', sizeof(text));

	char *point = digits_before(text + ROOM, 1000 + thousandths % 1000, 10);

	*point = '.';

	const char *start = digits_before(point, thousandths / 1000, 10);

	put(out, text, MIN(start, text + ROOM - MIN(width, ROOM)));
}

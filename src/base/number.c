#include "base/number.h"

/* Digits are written in their place: a copy of what was just stored byte by byte would stall. */
enum {
	THOUSANDTHS_BYTES = sizeof(".000") - 1
};

static inline size_t bit_count(uint64_t value)
{
	return 64 - (size_t)__builtin_clzll(value | 1);
}

static inline size_t decimal_count(uint64_t value)
{
	size_t count = 1;

	for (; value >= 10000; value /= 10000)
		count += 4;
	return count + (value >= 10) + (value >= 100) + (value >= 1000);
}

static inline uint8_t *extend(struct buffer *out, size_t size)
{
	uint8_t *start = buffer_reserve(out, size);

	out->size += size;
	return start;
}

static inline void write_digits(uint8_t *start, size_t count, uint64_t value, unsigned base)
{
	for (; count; value /= base)
		start[--count] = (uint8_t) "0123456789abcdef"[value % base];
}

static inline void put(struct buffer *out, size_t count, uint64_t value, unsigned base)
{
	write_digits(extend(out, count), count, value, base);
}

void number_put(struct buffer *out, uint64_t value)
{
	put(out, decimal_count(value), value, 10);
}

void number_put_signed(struct buffer *out, int64_t value)
{
	if (value < 0)
		buffer_put_byte(out, '-');
	number_put(out, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void number_put_hex(struct buffer *out, uint64_t value)
{
	if (value)
		buffer_put_text(out, "0x");
	put(out, (bit_count(value) + 3) / 4, value, 16);
}

void number_put_octal(struct buffer *out, uint64_t value)
{
	if (value)
		buffer_put_byte(out, '0');
	put(out, (bit_count(value) + 2) / 3, value, 8);
}

void number_put_thousandths(struct buffer *out, uint64_t thousandths, size_t width)
{
	const size_t count = decimal_count(thousandths / 1000),
		     size = MAX(count + THOUSANDTHS_BYTES, width);
	uint8_t *start = extend(out, size), *point = start + size - THOUSANDTHS_BYTES;

	while (start < point - count)
		*start++ = ' ';
	write_digits(start, count, thousandths / 1000, 10);
	*point = '.';
	write_digits(point + 1, THOUSANDTHS_BYTES - 1, thousandths % 1000, 10);
}

/*
 * The one way to read untrusted bytes. A read past the end returns zero and marks the cursor as
 * failed, so a parser reads a whole record and checks once.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

struct cursor {
	const uint8_t *at, *end;
	bool failed;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
	const uint8_t *bytes = data;

	return (struct cursor){ .at = bytes, .end = bytes ? bytes + size : NULL };
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	const size_t left = (size_t)(cursor->end - cursor->at);

	if (left && !cursor->at)
		__builtin_unreachable();
	return left;
}

static inline void cursor_fail(struct cursor *cursor)
{
	cursor->at = cursor->end;
	cursor->failed = true;
}

/* Steps over `size` bytes, and returns a cursor on them. */
static inline struct cursor cursor_take(struct cursor *cursor, uint64_t size)
{
	if (UNLIKELY(size > cursor_left(cursor) || !cursor->at)) {
		cursor_fail(cursor);
		return *cursor;
	}
	cursor->at += size;
	return cursor_over(cursor->at - size, size);
}

/* A little-endian number of up to eight bytes. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
	const struct cursor bytes = cursor_take(cursor, size);
	uint64_t value = 0;

	if (bytes.failed)
		return 0;
	/* The usual sizes need no call, even where the size is not a constant. */
	if (size == sizeof(uint64_t))
		memcpy(&value, bytes.at, sizeof(uint64_t));
	else if (size == sizeof(uint32_t))
		memcpy(&value, bytes.at, sizeof(uint32_t));
	else
		memcpy(&value, bytes.at, size);
	return value;
}

static inline uint64_t cursor_ordered(struct cursor *cursor, size_t size, bool is_big_endian)
{
	const uint64_t value = cursor_unsigned(cursor, size);

	return is_big_endian && size ? __builtin_bswap64(value) >> (64 - 8 * size) : value;
}

static inline int64_t cursor_signed(struct cursor *cursor, size_t size)
{
	const size_t shift = 64 - 8 * size;

	return (int64_t)(cursor_unsigned(cursor, size) << shift) >> shift;
}

static inline uint8_t cursor_byte(struct cursor *cursor)
{
	return (uint8_t)cursor_unsigned(cursor, 1);
}

/* Also DWARF's ULEB128. */
static inline uint64_t cursor_varint(struct cursor *cursor)
{
	uint64_t value = 0;

	if (LIKELY(cursor->at < cursor->end && *cursor->at < 0x80))
		return *cursor->at++;
	for (unsigned shift = 0; cursor->at < cursor->end && shift < 64; shift += 7) {
		const uint8_t byte = *cursor->at++;

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	cursor_fail(cursor);
	return 0;
}

static inline int64_t cursor_zigzag(struct cursor *cursor)
{
	const uint64_t value = cursor_varint(cursor);

	return (int64_t)((value >> 1) ^ -(value & 1));
}

static inline int64_t cursor_sleb128(struct cursor *cursor)
{
	const size_t before = cursor_left(cursor);
	const uint64_t value = cursor_varint(cursor);
	const size_t bits = 7 * (before - cursor_left(cursor));

	if (cursor->failed || bits == 0 || bits >= 64)
		return (int64_t)value;
	return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

/* A varint length, then that many bytes. */
static inline struct cursor cursor_sized(struct cursor *cursor)
{
	return cursor_take(cursor, cursor_varint(cursor));
}

/* A sized string, as a C string that the caller frees. */
static inline char *cursor_string(struct cursor *cursor)
{
	const struct cursor bytes = cursor_sized(cursor);
	const size_t size = cursor_left(&bytes);
	char *text = memory_zeroed(size + 1, 1);

	return size ? memcpy(text, bytes.at, size) : text;
}

/* A string that ends with a zero byte, in place. */
static inline const char *cursor_terminated(struct cursor *cursor)
{
	const uint8_t *zero = cursor->at ? memchr(cursor->at, 0, cursor_left(cursor)) : NULL;

	if (!zero) {
		cursor_fail(cursor);
		return "";
	}
	return (const char *)cursor_take(cursor, (size_t)(zero - cursor->at) + 1).at;
}

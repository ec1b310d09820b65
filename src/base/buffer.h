/* A growable run of bytes, with the encodings that the file formats use. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

enum {
	VARINT_MAX_BYTES = 10
};

struct buffer {
	uint8_t *data;
	size_t size, capacity;
};

void buffer_grow(struct buffer *buffer, size_t extra);
void buffer_free(struct buffer *buffer);
void buffer_printf(struct buffer *buffer, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* The contents as a C string. The terminator is not counted in the size. */
char *buffer_string(struct buffer *buffer);

/* Returns room for `extra` bytes at the end. buffer_commit() then says how far they were used. */
static inline uint8_t *buffer_reserve(struct buffer *buffer, size_t extra)
{
	if (UNLIKELY(!buffer->data || buffer->capacity - buffer->size < extra))
		buffer_grow(buffer, extra);
	return buffer->data + buffer->size;
}

static inline void buffer_commit(struct buffer *buffer, const uint8_t *end)
{
	buffer->size = (size_t)(end - buffer->data);
}

static inline void buffer_put(struct buffer *buffer, const void *data, size_t size)
{
	if (size && data)
		memcpy(buffer_reserve(buffer, size), data, size);
	buffer->size += size;
}

static inline void buffer_put_byte(struct buffer *buffer, uint8_t byte)
{
	buffer_put(buffer, &byte, 1);
}

static inline void buffer_put_u32(struct buffer *buffer, uint32_t value)
{
	buffer_put(buffer, &value, sizeof(value));
}

static inline void buffer_put_text(struct buffer *buffer, const char *text)
{
	buffer_put(buffer, text, strlen(text));
}

static inline uint8_t *varint_write(uint8_t *at, uint64_t value)
{
	for (; UNLIKELY(value > 0x7f); value >>= 7)
		*at++ = (uint8_t)(value | 0x80);
	*at++ = (uint8_t)value;
	return at;
}

static inline void buffer_put_varint(struct buffer *buffer, uint64_t value)
{
	buffer_commit(buffer, varint_write(buffer_reserve(buffer, VARINT_MAX_BYTES), value));
}

static inline void buffer_put_zigzag(struct buffer *buffer, int64_t value)
{
	buffer_put_varint(buffer, ((uint64_t)value << 1) ^ (uint64_t)(value >> 63));
}

/* A varint length, then the bytes. */
static inline void buffer_put_sized(struct buffer *buffer, const void *data, size_t size)
{
	buffer_put_varint(buffer, size);
	buffer_put(buffer, data, size);
}

static inline void buffer_put_string(struct buffer *buffer, const char *text)
{
	buffer_put_sized(buffer, text, text ? strlen(text) : 0);
}

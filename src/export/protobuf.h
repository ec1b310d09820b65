/* Writes protocol buffers. */
#pragma once

#include "base/buffer.h"

enum {
	WIRE_VARINT = 0,
	WIRE_FIXED = 1,
	WIRE_SIZED = 2,
	PROTO_LENGTH_BYTES = 4
};

static inline void proto_number(struct buffer *out, uint32_t field, uint64_t value)
{
	buffer_put_varint(out, field << 3 | WIRE_VARINT);
	buffer_put_varint(out, value);
}

static inline void proto_double(struct buffer *out, uint32_t field, double value)
{
	buffer_put_varint(out, field << 3 | WIRE_FIXED);
	buffer_put(out, &value, sizeof(value));
}

static inline void proto_fixed(struct buffer *out, uint32_t field, uint64_t bits)
{
	buffer_put_varint(out, field << 3 | WIRE_FIXED);
	buffer_put(out, &bits, sizeof(bits));
}

static inline void proto_bytes(struct buffer *out, uint32_t field, const void *data, size_t size)
{
	buffer_put_varint(out, field << 3 | WIRE_SIZED);
	buffer_put_sized(out, data, size);
}

static inline void proto_string(struct buffer *out, uint32_t field, const char *text)
{
	proto_bytes(out, field, text, strlen(text));
}

/* Returns the mark to close it with. */
static inline size_t proto_open(struct buffer *out, uint32_t field)
{
	buffer_put_varint(out, field << 3 | WIRE_SIZED);
	buffer_put_u32(out, 0);
	return out->size;
}

/* The length is a varint that is padded to fill its room. */
static inline void proto_close(struct buffer *out, size_t mark)
{
	const size_t size = out->size - mark;

	for (size_t i = 0; i < PROTO_LENGTH_BYTES; i++)
		out->data[mark - PROTO_LENGTH_BYTES + i] =
			(uint8_t)((size >> 7 * i & 0x7f) | (i + 1 < PROTO_LENGTH_BYTES ? 0x80 : 0));
}

/* The statement that follows writes what the field holds. It must not jump out. */
#define PROTO_MESSAGE(out, field)                                                                  \
	for (size_t mark_##field = proto_open(out, field); mark_##field;                           \
	     proto_close(out, mark_##field), mark_##field = 0)

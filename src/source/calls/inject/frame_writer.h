/* The parts of .eh_frame and its index that every processor's frame_tables.c needs. */
#pragma once

#include "source/calls/inject/frame_tables.h"

#define PUT(out, ...)                                                                              \
	buffer_put(out, (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))

struct frame_writer {
	struct buffer *out;
	size_t index, cie; /* offsets in the buffer */
	uint64_t address;  /* of the index */
	uint32_t count;
};

/* Writes an index for `count` FDEs, and a CIE for code that has just been called. */
struct frame_writer frame_writer_begin(struct buffer *out, uint64_t address, uint32_t count);
/* In the order of their addresses. */
void frame_writer_put(struct frame_writer *writer, struct elf_range code,
		      const struct buffer *program);

void frame_put_constant(struct buffer *expression, uint64_t value);
/* Ends a loop that started at `top`, and that the branch ending at `test` leaves. */
void frame_close_loop(struct buffer *expression, size_t top, size_t test);
/* Makes the CFA lie `distance` from the first RT_FRAME_MARK, searching from the stack pointer plus
 * `start`. */
void frame_put_mark_search(struct buffer *program, int16_t start, int16_t distance);

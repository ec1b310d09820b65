/* The call stack of an event: for each frame, innermost first, a function's id and an offset. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "event/catalog.h"

enum {
	STACK_FRAME_LIMIT = 1024
};

struct stack_frame {
	uint32_t function;
	uint64_t offset;
};

static inline void stack_put_frame(struct buffer *stack, struct stack_frame frame)
{
	buffer_put_varint(stack, frame.function);
	buffer_put_varint(stack, frame.offset);
}

/* Takes a cursor over the stack. An id that the catalog lacks becomes 0. */
static inline bool stack_next_frame(struct cursor *stack, const struct catalog *catalog,
				    struct stack_frame *frame)
{
	if (!cursor_left(stack))
		return false;

	const uint64_t id = cursor_varint(stack);
	const bool is_known = id < catalog->functions.count && catalog->functions.items[id].name;

	*frame = (struct stack_frame){ is_known ? (uint32_t)id : 0, cursor_varint(stack) };
	return !stack->failed;
}

static inline struct cursor stack_of(const struct event *event)
{
	return cursor_over(event->stack.text, event->stack.number);
}

/* The ids of its functions, innermost first. Returns how many there are. */
static inline size_t stack_functions(struct value stack, const struct catalog *catalog,
				     uint32_t ids[STACK_FRAME_LIMIT])
{
	struct cursor frames = cursor_over(stack.text, stack.number);
	struct stack_frame frame;
	size_t count = 0;

	while (count < STACK_FRAME_LIMIT && stack_next_frame(&frames, catalog, &frame))
		ids[count++] = frame.function;
	return count;
}

/* Cuts the stack to at most `limit` frames, and returns how many it had. */
static inline size_t stack_trim(struct value *stack, size_t limit)
{
	struct cursor frames = cursor_over(stack->text, stack->number);
	size_t count = 0;

	for (; cursor_left(&frames); count++) {
		if (count == limit)
			stack->number -= cursor_left(&frames);
		cursor_varint(&frames);
		cursor_varint(&frames);
	}
	return count;
}

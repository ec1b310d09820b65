/*
 * Builds one task's chunks of calls: a stream of operations and a stream of time deltas. A chunk
 * starts with the frames that are open, so that it decodes alone.
 */
#pragma once

#include "event/step.h"
#include "pipeline/pipeline.h"

enum {
	CALL_CHUNK_STEPS = 48 * 1024,
	CALL_CHUNK_BYTES = 512 * 1024
};

struct call_encoder {
	struct buffer frames, ops, times;
	uint64_t first_ns, last_ns;
	uint32_t steps, frame_count;
	uint32_t numbers; /* among the values, as far as the producer counts them */
	uint32_t tid;
	enum call_class class;
};

/* Writes the chunk so far, if there is one, and starts another. Its times count from here. */
void call_encoder_begin(struct call_encoder *encoder, struct pipeline *pipeline, uint64_t time_ns);

/* Before a chunk's first step, lists the open frames, outermost first. */
void call_encoder_open_frame(struct call_encoder *encoder, uint32_t function, uint64_t start_ns);

void call_encoder_flush(struct call_encoder *encoder, struct pipeline *pipeline);
void call_encoder_free(struct call_encoder *encoder);

/* For the operation that is put next. */
static inline void call_encoder_put_values(struct call_encoder *encoder, struct cursor values)
{
	if (cursor_left(&values)) {
		buffer_put_byte(&encoder->ops, OP_VALUES);
		buffer_put_sized(&encoder->ops, values.at, cursor_left(&values));
	}
}

/* Time must not go back. Only OP_RESUME to OP_UNSEEN take a function. */
static inline void call_encoder_put(struct call_encoder *encoder, uint32_t op, uint32_t function,
				    uint64_t time_ns)
{
	buffer_put_varint(&encoder->ops, op);
	if (op >= OP_RESUME && op <= OP_UNSEEN)
		buffer_put_varint(&encoder->ops, function);
	buffer_put_varint(&encoder->times, time_ns - encoder->last_ns);
	encoder->last_ns = time_ns;
	encoder->steps++;
}

static inline bool call_encoder_needs_chunk(const struct call_encoder *encoder)
{
	return encoder->steps == 0 || encoder->steps >= CALL_CHUNK_STEPS ||
	       encoder->ops.size >= CALL_CHUNK_BYTES;
}

/* For a step that opens or closes a frame. */
static inline uint32_t call_op_of(enum step_kind kind, uint32_t function)
{
	static const uint8_t ops[] = {
		[STEP_RESUME] = OP_RESUME, [STEP_INHERIT] = OP_INHERIT, [STEP_FOUND] = OP_FOUND,
		[STEP_UNSEEN] = OP_UNSEEN, [STEP_RETURN] = OP_RETURN,	[STEP_LEAVE] = OP_LEAVE
	};

	return kind == STEP_ENTER ? OP_ENTER + function : ops[kind];
}

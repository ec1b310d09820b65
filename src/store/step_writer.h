/* Writes one task's frames, for a producer that does not keep the stack that the file needs. */
#pragma once

#include "event/step.h"
#include "store/call_encoder.h"

struct written_frame {
	uint64_t start_ns;
	uint32_t function;
};

/* All zeroes is ready, once the encoder has its tid. */
struct step_writer {
	struct call_encoder encoder;
	ARRAY(struct written_frame) stack;
};

/* Flushes, and forgets the frames that are open. They stay so in the recording. */
void step_writer_finish(struct step_writer *steps, struct store_writer *writer);

/* A frame that closes needs no function. Time must not go back. */
static inline void step_writer_put(struct step_writer *steps, struct store_writer *writer,
				   enum step_kind kind, uint32_t function, uint64_t time_ns)
{
	struct call_encoder *encoder = &steps->encoder;

	if (UNLIKELY(call_encoder_needs_chunk(encoder))) {
		call_encoder_begin(encoder, writer, time_ns);
		ARRAY_EACH(frame, steps->stack)
			call_encoder_open_frame(encoder, frame->function, frame->start_ns);
	}
	call_encoder_put(encoder, call_op_of(kind, function), function, time_ns);
	if (kind <= STEP_FOUND)
		ARRAY_PUSH(steps->stack, (struct written_frame){ time_ns, function });
	else
		steps->stack.count--;
}

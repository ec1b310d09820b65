#include "store/step_writer.h"

void step_writer_put(struct step_writer *steps, struct store_writer *writer,
		     const struct step *items, size_t count)
{
	struct call_encoder *encoder = &steps->encoder;

	if (count && call_encoder_needs_chunk(encoder)) {
		call_encoder_begin(encoder, writer, items[0].time_ns);
		ARRAY_EACH(frame, steps->stack)
			call_encoder_open_frame(encoder, frame->function, frame->start_ns);
	}

	/* On copies, which the compiler can keep in registers. */
	struct written_frame *const base = ARRAY_RESERVE(steps->stack, steps->stack.count + count);
	struct written_frame *next = base + steps->stack.count;
	uint8_t *ops = buffer_reserve(&encoder->ops, count * VARINT_MAX_BYTES);
	uint8_t *times = buffer_reserve(&encoder->times, count * VARINT_MAX_BYTES);
	uint64_t last_ns = encoder->last_ns;

	for (size_t i = 0; i < count; i++) {
		const struct step step = items[i];

		ops = varint_write(ops, call_op_of(step.kind, step.function));
		if (UNLIKELY(step_opens_frame(&step) && step.kind != STEP_ENTER))
			ops = varint_write(ops, step.function);
		times = varint_write(times, step.time_ns - last_ns);
		last_ns = step.time_ns;
		if (step_opens_frame(&step))
			*next++ = (struct written_frame){ step.time_ns, step.function };
		else
			next--;
	}
	buffer_commit(&encoder->ops, ops);
	buffer_commit(&encoder->times, times);
	encoder->last_ns = last_ns;
	encoder->steps += (uint32_t)count;
	steps->stack.count = (size_t)(next - base);
}

void step_writer_finish(struct step_writer *steps, struct store_writer *writer)
{
	call_encoder_flush(&steps->encoder, writer);
	call_encoder_free(&steps->encoder);
	free(steps->stack.items);
	*steps = (struct step_writer){ 0 };
}

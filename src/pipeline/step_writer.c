#include "pipeline/step_writer.h"

static void begin_if_needed(struct step_writer *steps, struct pipeline *pipeline, uint64_t time_ns)
{
	if (!call_encoder_needs_chunk(&steps->encoder))
		return;
	call_encoder_begin(&steps->encoder, pipeline, time_ns);
	ARRAY_EACH(frame, steps->stack)
		call_encoder_open_frame(&steps->encoder, frame->function, frame->start_ns);
}

static void put_steps(struct step_writer *steps, const struct step *items, size_t count)
{
	struct call_encoder *encoder = &steps->encoder;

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

void step_writer_put(struct step_writer *steps, struct pipeline *pipeline, const struct step *items,
		     size_t count)
{
	if (count) {
		begin_if_needed(steps, pipeline, items[0].time_ns);
		put_steps(steps, items, count);
	}
}

void step_writer_put_one(struct step_writer *steps, struct pipeline *pipeline,
			 const struct step *step, struct cursor values)
{
	begin_if_needed(steps, pipeline, step->time_ns);
	call_encoder_put_values(&steps->encoder, values);
	put_steps(steps, step, 1);
}

void step_writer_finish(struct step_writer *steps, struct pipeline *pipeline)
{
	call_encoder_flush(&steps->encoder, pipeline);
	call_encoder_free(&steps->encoder);
	free(steps->stack.items);
	*steps = (struct step_writer){ 0 };
}

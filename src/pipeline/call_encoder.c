#include "pipeline/call_encoder.h"

void call_encoder_begin(struct call_encoder *encoder, struct pipeline *pipeline, uint64_t time_ns)
{
	call_encoder_flush(encoder, pipeline);
	encoder->first_ns = encoder->last_ns = time_ns;
}

void call_encoder_open_frame(struct call_encoder *encoder, uint32_t function, uint64_t start_ns)
{
	buffer_put_varint(&encoder->frames, function);
	buffer_put_varint(&encoder->frames, encoder->first_ns - start_ns);
	encoder->frame_count++;
}

void call_encoder_flush(struct call_encoder *encoder, struct pipeline *pipeline)
{
	const struct chunk_header header = {
		.kind = CHUNK_CALLS,
		.class = (uint16_t)encoder->class,
		.tid = encoder->tid,
		.count = encoder->steps,
		.first_ns = encoder->first_ns,
		.last_ns = encoder->last_ns,
	};
	SCOPED struct buffer payload = { 0 };

	if (encoder->steps) {
		buffer_put_varint(&payload, encoder->frame_count);
		buffer_put(&payload, encoder->frames.data, encoder->frames.size);
		buffer_put_varint(&payload, encoder->ops.size);

		/* Looking for repeats among numbers takes longer than the calls that they came
		 * with. */
		const bool is_noise = encoder->numbers > encoder->steps / 2;

		if (is_noise)
			buffer_put(&encoder->ops, encoder->times.data, encoder->times.size);
		else
			buffer_put(&payload, encoder->ops.data, encoder->ops.size);
		pipeline_chunk(pipeline, header, &payload,
			       is_noise ? &encoder->ops : &encoder->times);
	}
	encoder->frames.size = encoder->ops.size = encoder->times.size = 0;
	encoder->steps = encoder->frame_count = encoder->numbers = 0;
}

void call_encoder_free(struct call_encoder *encoder)
{
	buffer_free(&encoder->frames);
	buffer_free(&encoder->ops);
	buffer_free(&encoder->times);
}

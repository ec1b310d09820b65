/* Writes one task's frames, for a producer that does not keep the stack that the file needs. */
#pragma once

#include "pipeline/call_encoder.h"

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
void step_writer_finish(struct step_writer *steps, struct pipeline *pipeline);

/* Only a step's time, kind and, if it opens a frame, function are read. Time must not go back. */
void step_writer_put(struct step_writer *steps, struct pipeline *pipeline, const struct step *items,
		     size_t count);
void step_writer_put_one(struct step_writer *steps, struct pipeline *pipeline,
			 const struct step *step, struct cursor values);

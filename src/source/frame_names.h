/*
 * Gives each frame of a stack a function id, and adds each new id to the pipeline. A function has
 * one id for itself, and one more for each source line at which a frame was found in it.
 */
#pragma once

#include "pipeline/pipeline.h"
#include "symbol/address_space.h"

/* All zeroes is empty. */
struct frame_names {
	struct mapped_file unknown;
	struct map inlined_ids; /* by the address of the name */
	struct map line_ids;	/* by a hash of the function, the file and the line */
	bool skips_lines;	/* so all the places in one function are one frame */
};

/* The id of the function that holds a place, and where that function starts. */
uint32_t frame_names_function(struct frame_names *names, struct pipeline *pipeline,
			      const struct place *place);
uint64_t place_function_start(const struct place *place);

/* Appends the frames of a place: those of inlined functions, and then its own. */
void frame_names_put(struct frame_names *names, struct pipeline *pipeline,
		     const struct place *place, bool is_return, struct buffer *stack);

/* For a jit_listener, whose context is the pipeline. */
void frame_names_rename_jit(void *pipeline, const struct place *place);
void frame_names_free(struct frame_names *names);

/*
 * Tells the runtime how to step from a frame to its caller, and numbers the frames. A frame is
 * named while its thread waits for the answer, so the name outlasts the library and the process.
 */
#pragma once

#include "pipeline/pipeline.h"
#include "runtime/abi.h"

struct frame_question {
	pid_t pid, tid;
	int arena_fd;
	uint64_t address;  /* perhaps with RT_ADDRESS_IS_EXACT */
	uint64_t maps_key; /* it differs whenever code may have been unmapped */
};

struct unwind_rules;

/* The names go to the pipeline. */
struct unwind_rules *unwind_rules_create(struct pipeline *pipeline);
void unwind_rules_destroy(struct unwind_rules *rules);

union rt_unwind_rule unwind_rules_answer(struct unwind_rules *rules,
					 const struct frame_question *question);
void unwind_rules_forget_process(struct unwind_rules *rules, pid_t pid);
/* Appends a frame and those that are inlined in it, as in event/stack.h. Any id is safe. */
void unwind_rules_put_frame(const struct unwind_rules *rules, uint32_t id, struct buffer *stack);

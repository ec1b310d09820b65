/*
 * Samples that a live reader takes one by one, and does not sum. They include the idle task's. The
 * weight of a timer's sample is the time that really passed since the last on its CPU, or 0 if some
 * are missing in between. A breakpoint's sample has fields of its own.
 */
#pragma once

#include "source/sampler/sample.h"

/* All zeroes is empty. */
struct singles {
	ARRAY(uint64_t) ticks_ns; /* by CPU: the time of the last sample; or 0 */
	uint64_t accesses;
	uint64_t counted; /* by the breakpoints; set it before the end */
	struct buffer registers;
};

/* It has the address and the instruction, and then these two. */
struct schema singles_access_schema(bool has_data, bool has_registers);

/* Completes the event, and writes it. */
void singles_take(struct singles *singles, struct stacks *stacks, struct perf_sample *sample,
		  struct event *event);
void singles_note_gap(struct singles *singles, int32_t cpu);
/* Tells of accesses that have no sample, beyond those known to be lost, and frees the rest. */
void singles_finish(struct singles *singles, struct pipeline *pipeline, uint64_t lost,
		    uint64_t now_ns);

/*
 * Joins samples with their deferred call chains.
 *
 * With `perf record --call-graph fp,defer`, a sample has only the kernel's frames and a cookie. The
 * kernel takes the user frames once, just before the task returns to user mode, and writes them in
 * a record with the same cookie. Until then all of that task's samples wait, to keep their order.
 * A sample that is taken between that record and the return has the cookie too.
 */
#pragma once

#include "import/perf/counted.h"

/* Set the first, and leave the rest zero. */
struct perf_deferred {
	struct perf_events *events;
	struct map tasks;
	uint64_t unmatched; /* samples whose user frames never came */
};

/* Passes a sample on, at once or later. `body` is what it was read from. */
void perf_deferred_put(struct perf_deferred *deferred, struct perf_sample *sample,
		       struct cursor body, const struct perf_counts *growth);
/* Takes the body of a record of user frames. */
void perf_deferred_take_chain(struct perf_deferred *deferred, uint32_t tid, struct cursor body);
/* For an exit or an exec, after which there is no stack to return to. */
void perf_deferred_end_stack(struct perf_deferred *deferred, uint32_t tid);
/* Passes on what still waits, and frees the rest. */
void perf_deferred_finish(struct perf_deferred *deferred);

/*
 * Adds tracks to a summary.
 *
 * A frame counts when it closes. A part of a track cannot count the frames that cross its edges, so
 * it writes them down as a seam: their steps, with what happened between those. Joining the seams
 * of all parts, in order, then counts these frames as one pass over the whole track would.
 */
#pragma once

#include "query/programs.h"
#include "query/summary/summary.h"

/* What a task has done so far. A frame's own is the difference between its end and its start. */
struct progress {
	uint64_t hooks, events, event_ns;
};

/* An open frame or span. */
struct level {
	struct figures *figures;
	struct progress before;
	uint64_t children_ns, child_calls;
	uint64_t start_ns, unmoved_ns;
	uint32_t node; /* or 0, until it is needed */
	uint8_t kind;  /* of its opening step */
};

struct summing_rules {
	unsigned topics;
	uint64_t hook_ps;
	uint64_t sample_ns;		 /* for the nodes' remainders; or 0 */
	bool removes_waits;		 /* for weft */
	const struct programs *programs; /* if each has its own tree; or NULL */
};

/* Set the first two, and leave the rest zero. */
struct summing {
	struct summary *summary;
	struct summing_rules rules;
	const struct task_chunks *chunks;
	ARRAY(struct level) levels;	/* the first stands for the outside of all frames */
	struct progress progress, told; /* the second is as far as the seam has it */
	size_t inherited;		/* levels that were open before the part */
	uint64_t now_ns;
	bool is_part, is_continued, is_at_head;
	struct buffer stack;
	ARRAY(struct figures *) with_leaves;
};

/* The time of a single call. It is never 0 where something ran, since views leave that blank. */
static inline __attribute__((always_inline)) uint64_t less_hooks(uint64_t ns, uint64_t hooks,
								 uint64_t hook_ps)
{
	const uint64_t cost_ns = hooks * hook_ps / 1000;

	return ns > cost_ns ? ns - cost_ns : ns > 0;
}

/* With `is_continued`, the frames that are still open at the end go on in the next part. */
void summing_begin(struct summing *summing, const struct task_chunks *chunks, bool is_part,
		   bool is_continued);
void summing_take(struct summing *summing, const struct batch *batch);
void summing_end(struct summing *summing);

/* Takes the summary's seams, which are of the task of the last call or of a new one. Returns false
 * if they make no sense. */
bool summing_join(struct summing *summing, const struct task_chunks *chunks);
void summing_free(struct summing *summing);

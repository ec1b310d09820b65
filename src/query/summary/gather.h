/* Makes the summary of what a reading shows: from stored ones, and by reading on all the CPUs. */
#pragma once

#include "query/programs.h"
#include "query/reading.h"
#include "query/summary/outline.h"
#include "query/summary/summary.h"

/* A part of one task, or the whole of one or more. */
struct gathered {
	const struct task_chunks *chunks;
	size_t task_count;
	struct track_part part;
	struct buffer sums;	/* as summary_encode() writes them */
	unsigned topics;	/* of those */
	struct outline outline; /* for a listener, of one task */
};

struct gather_listener {
	/* Takes each in order. Returns the topics that are still wanted. */
	unsigned (*take)(void *context, struct gathered *gathered);
	void *context;
};

struct gather_options {
	unsigned topics;
	uint64_t sample_ns;		 /* see struct path_node; or 0 */
	struct gather_listener listener; /* with one, nothing stored is used */
	const struct programs *programs; /* for a tree of each; or NULL */
};

/* It also counts the reading's losses. */
void summary_gather(struct summary *summary, struct reading *reading,
		    const struct gather_options *options);

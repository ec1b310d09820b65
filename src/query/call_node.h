/* One path of calls in a call tree. */
#pragma once

#include "base/histogram.h"

/* Nodes refer to each other by index. Node 0 is the root, so 0 also means none. */
struct call_node {
	uint32_t name; /* in the name groups; for a program, its index among the programs */
	uint32_t parent, first_child, last_child, next_sibling;
	uint64_t calls, total_ns, children_ns;
	uint64_t first_ns;
	struct spread total, self; /* of single calls, once call_tree_add_spreads() has run */
	uint64_t waited_ns,
		self_waited_ns; /* for the recorder, which only the spreads still hold */
	uint64_t other_frames;	/* not 0 if some of its time lay in none of the single calls */
	uint64_t samples;	/* of the stack samples that end here, which count as calls too */
	bool is_program;	/* it is a root of its own, under node 0 */
};

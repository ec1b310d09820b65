/* One path of calls in a call tree. */
#pragma once

#include <stdint.h>

/* Nodes refer to each other by index. Node 0 is the root, so 0 also means none. */
struct call_node {
	uint32_t name; /* in the name groups */
	uint32_t parent, first_child, last_child, next_sibling;
	uint64_t calls, total_ns, children_ns;
	uint64_t first_ns;
	uint64_t samples; /* of the stack samples that end here, which count as calls too */
};

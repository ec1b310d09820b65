/* Applies the time model to a call tree. An untraced function hangs under the innermost traced one.
 */
#pragma once

#include "query/call_node.h"
#include "query/time_model.h"

struct sampled_node {
	uint32_t host, leaf;
	uint64_t times;
};

/* Set the first, and leave the rest zero. */
struct tree_estimates {
	const struct time_model *model;
	struct map hosts; /* by node: what fell in its self time */
	ARRAY(struct sampled_node) samples;
};

void tree_estimates_add_wait(struct tree_estimates *estimates, uint32_t host, uint64_t waited_ns);
/* `leaf` is the node of the sample's innermost function. */
void tree_estimates_add_sample(struct tree_estimates *estimates, uint32_t host, uint32_t leaf,
			       const struct placed_sample *sample);
/* Changes the nodes' times, marks their names, and frees. */
void tree_estimates_finish(struct tree_estimates *estimates, struct name_groups *names,
			   struct call_node *nodes, size_t count);

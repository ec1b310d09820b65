/* The widths of a flame graph. */
#pragma once

#include "export/exports.h"
#include "store/call_tree.h"

struct flame_weights {
	struct call_tree tree;
	uint64_t *own;	    /* by node: its samples, without those of its children */
	uint64_t sample_ns; /* that one stands for; 0 if they are the profiler's own */
};

void flame_weights_build(struct flame_weights *weights, struct reading *reading,
			 const struct flame_options *options);
void flame_weights_free(struct flame_weights *weights);

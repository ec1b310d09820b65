/* Works out the width of each frame of a flame graph. */
#pragma once

#include "export/exports.h"
#include "query/call_tree.h"

struct flame_weights {
	struct call_tree tree;
	uint64_t *own;	    /* by node: its samples, without those of its children */
	uint64_t sample_ns; /* that one stands for; 0 if they are the profiler's own */
	uint64_t *objects;  /* by node, if `own` counts bytes; or NULL */
};

struct live_bytes {
	struct value stack;
	uint64_t bytes, objects;
};

void flame_weights_build(struct flame_weights *weights, struct reading *reading,
			 const struct flame_options *options);
void flame_weights_of_bytes(struct flame_weights *weights, const struct labels *labels,
			    const struct live_bytes *stacks, size_t count);
void flame_weights_free(struct flame_weights *weights);

/* Each writes a whole file. pprof's needs weights of bytes. */
typedef void weights_writer(struct output *output, const struct labels *labels,
			    const struct flame_weights *weights);
weights_writer flame_write, svg_write, pprof_write_heap;

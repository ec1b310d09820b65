/* Sums the stacks of events, and writes them in the folded form that flame graphs are drawn from.
 */
#pragma once

#include "base/buffer.h"
#include "event/catalog.h"

struct folded_stack {
	const char *root; /* the outermost frame; or NULL */
	struct value frames;
	const char *leaf;
	uint64_t weight;
};

/* All zeroes is empty. */
struct folded_stacks {
	struct map by_hash;
};

void folded_stacks_add(struct folded_stacks *stacks, const struct catalog *catalog,
		       struct folded_stack stack);
void folded_stacks_write(struct folded_stacks *stacks, struct buffer *out);
void folded_stacks_free(struct folded_stacks *stacks);

/* A set of times, as stretches that are in order and do not overlap. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

struct stretch {
	uint64_t from_ns, to_ns;
};

struct stretches {
	ARRAY(struct stretch) list;
};

static inline uint64_t overlap_ns(uint64_t from_ns, uint64_t to_ns, uint64_t low_ns,
				  uint64_t high_ns)
{
	return MIN(to_ns, high_ns) > MAX(from_ns, low_ns)
		       ? MIN(to_ns, high_ns) - MAX(from_ns, low_ns)
		       : 0;
}

/* It must not begin before the last one ends. An empty one is left out. */
void stretches_add(struct stretches *stretches, uint64_t from_ns, uint64_t to_ns);
/* How much of a span of time they cover. */
uint64_t stretches_cover_ns(const struct stretches *stretches, uint64_t from_ns, uint64_t to_ns);

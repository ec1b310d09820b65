/* Samples that have one stack, and fell in one path of traced calls. */
#pragma once

#include "base/histogram.h"
#include "event/stack.h"

struct sample_sum {
	struct value stack;
	uint32_t schema;
	uint32_t node; /* of a summary */
	uint64_t count;
	struct spread weight;
	uint64_t first_ns;
	bool has_wait; /* which counts by its time alone */
};

/* The event must be a sample. */
static inline struct sample_sum sample_sum_of(const struct event *event)
{
	const uint64_t weight_ns = event->values[SAMPLE_WEIGHT_NS].number;

	return (struct sample_sum){ .stack = event->stack,
				    .schema = event->schema->id,
				    .count = 1,
				    .weight = { weight_ns, weight_ns, weight_ns },
				    .first_ns = event->time_ns,
				    .has_wait = !event->values[SAMPLE_PERIOD].number };
}

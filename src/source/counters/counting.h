/* The source of `weft stat`: counts of perf events, for each interval and at the end. */
#pragma once

#include "source/counters/tallies.h"

struct counting_options {
	struct perf_specs *specs;
	uint64_t interval_ns; /* or 0 */
	/* Takes the counts of the last `length_ns`, which end this long after the start. */
	void (*show)(void *context, const struct tallies *tallies, uint64_t elapsed_ns,
		     uint64_t length_ns);
	void *context;
	bool is_per_cpu; /* also for tasks */
};

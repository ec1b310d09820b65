/* The fields of a record in a perf.data, which its event's attributes choose. */
#pragma once

#include "import/perf_header.h"
#include "source/stacks.h"

struct perf_sample {
	struct perf_kind *kind;
	uint64_t ip, time_ns, address, period;
	uint32_t pid, tid;
	int32_t cpu;
	struct cursor raw;
	struct stack_sample stack;
};

/* Of a record that is not a sample, it reads the ids at the end. Returns false if it is malformed.
 */
bool perf_sample_read(struct perf_sample *sample, const struct perf_header *header, uint32_t type,
		      struct cursor body);

/* The fields of a record of a perf event, which its attributes choose. */
#pragma once

#include "source/sampler/perf_session.h"
#include "source/stacks.h"

struct perf_sample {
	struct perf_kind *kind;
	uint64_t ip, time_ns, address, period;
	uint32_t pid, tid;
	int32_t cpu;
	struct cursor raw, branches; /* each of the second is a struct perf_branch_entry */
	struct stack_sample stack;
	struct cursor totals;	 /* of its group, in the kind's read format */
	struct cursor registers; /* at the event: their ABI, and then their values; or empty */
	uint64_t cookie;	 /* of the later record that has its user frames; or 0 */
	bool is_counted;	 /* its period is what a counter grew by */
	bool is_follower;	 /* it was read with a sample of another event */
};

/* Of a record that is not a sample, it reads the ids at the end. Returns false if it is malformed.
 */
bool perf_sample_read(struct perf_sample *sample, const struct perf_session *session, uint32_t type,
		      struct cursor body);

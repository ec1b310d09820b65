/* Pairs perf's samples of raw_syscalls:sys_enter and sys_exit into syscalls. */
#pragma once

#include "decode/syscall_event.h"
#include "source/sampler/sample.h"

/* It starts as all zeroes, and writes to the writer of the stacks that it is given. */
struct raw_syscalls {
	struct syscall_decoder decoder;
	struct map open; /* by task */
	struct map kept_schemas;
	uint64_t latest_ns; /* where a syscall with no exit ends */
};

/* Returns false for the sample of any other tracepoint. */
bool raw_syscalls_take(struct raw_syscalls *calls, struct stacks *stacks,
		       const struct perf_session *session, struct perf_sample *sample,
		       uint64_t latest_ns);
void raw_syscalls_end_task(struct raw_syscalls *calls, struct stacks *stacks, uint32_t tid,
			   uint64_t latest_ns);
/* Ends the syscalls that are open, and frees the rest. */
void raw_syscalls_finish(struct raw_syscalls *calls, struct stacks *stacks, uint64_t latest_ns);

/* Whose events `weft trace` takes. */
#pragma once

#include "kernel/cpus.h"
#include "kernel/proc.h"

struct trace_targets {
	struct pid_list processes, threads;
	struct pid_list left_out; /* processes or threads */
	bool is_machine;	  /* every task, or every one of the user */
	bool has_uid, has_cpus, skips_children;
	uint32_t uid;
	struct cpus cpus;
	uint64_t delay_ns;
};

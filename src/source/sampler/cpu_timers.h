/*
 * A task's sampling timer is started and cancelled at each of its context switches. In a virtual
 * machine that can cost a server more than its requests do. So while the traced tasks switch often,
 * each CPU's own timer takes the samples, and a BPF program keeps only theirs.
 */
#pragma once

#include "source/sampler/pump.h"
#include "source/source.h"

/* The timers that these stand in for. They are of the session's last kind. */
struct task_timers {
	const struct counters *counters;
	struct perf_session *session;
	const struct counter_rings *rings;
	struct pump *pump;
};

/* All zeroes has none. */
struct cpu_timers {
	struct counters counters;
	uint64_t judged_ns, waits; /* the time and the count of waits at the last judgement */
	uint64_t busy_ns;	   /* when there were last many */
	bool is_on, is_over;
};

/* Call it often. */
void cpu_timers_tend(struct cpu_timers *timers, const struct task_timers *own,
		     const struct source_context *context, uint64_t now_ns);
void cpu_timers_halt(struct cpu_timers *timers);

/* Perf events that follow some threads and those that they start, or else the whole machine. */
#pragma once

#include "kernel/cpus.h"
#include "kernel/perf_event.h"
#include "kernel/perf_ring.h"
#include "kernel/perf_spec.h"
#include "kernel/proc.h"

struct counter_scope {
	const struct pid_list *threads; /* NULL for the machine */
	bool inherits;
	bool waits_for_exec;	 /* nothing counts before that */
	const struct cpus *cpus; /* NULL for all */
};

struct counter {
	int fd, cpu;
	pid_t tid;
};

struct counters {
	ARRAY(struct counter) opened;
};

struct counter_ring {
	struct perf_ring ring;
	int fd, cpu;
};

struct counter_rings {
	ARRAY(struct counter_ring) mapped;
};

/* As perf_spec_settle(), but first refuses an event that would harm the program. */
int counters_settle(struct perf_spec *spec, bool is_for_machine, struct error *error);

/*
 * Adds one for each thread and CPU. Unless `is_per_cpu`, one serves a thread on all of them. With
 * leaders, each joins the group of its thread and CPU.
 */
int counters_open(struct counters *counters, struct perf_event_attr attributes,
		  struct counter_scope scope, bool is_per_cpu, const struct counters *leaders);
void counters_close(struct counters *counters);

/* Sends the records of counters to their CPUs' rings. A ring that cannot be locked shrinks. */
int counter_rings_add(struct counter_rings *rings, const struct counters *counters, size_t bytes);
void counter_rings_free(struct counter_rings *rings);

/* Perf events that follow some threads and those that they start, or else the whole machine. */
#pragma once

#include "kernel/perf_event.h"
#include "kernel/perf_ring.h"
#include "kernel/perf_spec.h"
#include "kernel/proc.h"

struct counter_scope {
	const struct pid_list *threads; /* NULL for the machine */
	bool inherits;
	bool waits_for_exec;	 /* nothing counts before that */
	const struct cpus *cpus; /* NULL for all */
	int cgroup_fd;		 /* without threads: only while a task of this cgroup runs; or 0 */
	/* Lists the threads again, and returns whether any is new. It may be NULL. */
	bool (*finds_new_threads)(void *targets);
	void *targets;
};

struct counter {
	int fd, cpu;
	pid_t tid;
	uint32_t core_kind; /* the type of its PMU, if it counts on only one kind of core; or 0 */
};

struct counters {
	ARRAY(struct counter) opened;
	bool is_partial; /* some kind of core has none */
};

struct counter_ring {
	struct perf_ring ring;
	int fd, cpu;
};

struct counter_rings {
	ARRAY(struct counter_ring) mapped;
};

/* As perf_spec_settle(), but first refuses an event that would harm the program. */
int counters_settle(struct perf_spec *spec, bool is_for_machine, struct pmus *pmus,
		    struct error *error);

/*
 * Adds one for each thread and each CPU that takes the event. Unless `is_per_cpu`, one serves a
 * thread on all the cores of a kind. With leaders, each joins the group of its thread and cores.
 * Gives -ENXIO if no CPU of the scope takes it, and -EXDEV if it would miss cores that its leader
 * does not count on.
 */
int counters_open_on(struct counters *counters, struct perf_event_attr attributes,
		     const struct pmus *pmus, struct counter_scope scope, bool is_per_cpu,
		     const struct counters *leaders);
/* The same, on every PMU that the attributes can mean. */
int counters_open(struct counters *counters, struct perf_event_attr attributes,
		  struct counter_scope scope, bool is_per_cpu, const struct counters *leaders);
/* Sets the error for a result of those two, and returns it. */
int counters_explain(int result, const char *verb, const char *name, const struct pmus *pmus,
		     struct error *error);
void counters_close(struct counters *counters);

/* Sends the records of counters to their CPUs' rings. A ring that cannot be locked shrinks. */
int counter_rings_add(struct counter_rings *rings, const struct counters *counters, size_t bytes);
void counter_rings_free(struct counter_rings *rings);

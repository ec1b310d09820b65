/* Perf events that follow some threads and those that they start, or else the whole machine. */
#pragma once

#include "kernel/perf_event.h"
#include "kernel/proc.h"

struct counter_scope {
	const struct pid_list *threads; /* NULL for the machine */
	bool inherits;
};

struct counter {
	int fd, cpu;
};

struct counters {
	ARRAY(struct counter) opened;
};

/* Adds one for each thread and CPU. With no ring, one serves a thread on every CPU. */
int counters_open(struct counters *counters, struct perf_event_attr attributes,
		  struct counter_scope scope, bool has_ring);
void counters_close(struct counters *counters);

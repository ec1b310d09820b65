/* The counters of `weft trace -e`. Each makes an event whenever it has counted a period. */
#pragma once

#include "kernel/perf_spec.h"
#include "select/trace_choice.h"

struct overflow {
	struct schema schema;
	struct perf_event_attr attributes;
};

/* All zeroes has none. */
struct overflows {
	size_t count;
	struct overflow items[TASKS_COUNTER_LIMIT];
};

/* Checks that the machine has the choice's counters. The choice must last. */
int overflows_find(struct overflows *overflows, const struct trace_choice *choice,
		   struct error *error);
/* Takes an event that describes the record as a fault, and makes it its counter's. */
void overflows_describe(const struct overflows *overflows, const struct tasks_fault *record,
			struct event *event);

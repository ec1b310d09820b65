/* When triggers turned tracing on and off. That holds for all tasks. All zeroes is always on. */
#pragma once

#include "select/actions.h"

struct trace_switch {
	uint64_t time_ns;
	bool is_on;
};

struct trace_switches {
	ARRAY(struct trace_switch) list;
	uint64_t finished_ns;	/* or 0 */
	uint64_t began_ns;	/* since when the list holds every switch */
	uint64_t off_before_ns; /* how long tracing was off until then */
	bool starts_off;
};

/* Acts on RULES_THAT_SWITCH. Sort them before asking, unless they came in time order. */
void trace_switches_add(struct trace_switches *switches, uint32_t rules, uint64_t time_ns);
void trace_switches_sort(struct trace_switches *switches);
bool trace_switches_are_on(const struct trace_switches *switches, uint64_t time_ns);
/* How long tracing was off until a time. */
uint64_t trace_switches_off_ns(const struct trace_switches *switches, uint64_t until_ns);
void trace_switches_forget(struct trace_switches *switches, uint64_t before_ns);
void trace_switches_destroy(struct trace_switches *switches);

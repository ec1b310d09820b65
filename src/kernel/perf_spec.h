/* Perf events as users name them, in perf's syntax. */
#pragma once

#include <time.h>

#include "base/error.h"
#include "base/memory.h"
#include "kernel/pmus.h"

struct perf_spec {
	char *name;
	struct perf_event_attr attributes;
	bool follows; /* it is in the group of the one before */
	bool has_levels, wants_best_skid, names_pmu;
};

struct perf_specs {
	ARRAY(struct perf_spec) events;
};

/* Takes a list such as
 * "cycles:pp,{cs,faults}:u,r1a8,cpu/event=0x3c/,sched:sched_switch,mem:0x10/8:w". */
int perf_specs_add(struct perf_specs *specs, const char *list, struct error *error);
void perf_specs_free(struct perf_specs *specs);

int perf_branch_filter_parse(const char *list, uint64_t *bits, struct error *error);
int perf_clock_parse(const char *name, clockid_t *clock, struct error *error);

/*
 * Tries the event, and settles what depends on the machine: the best skid, whether this user
 * may count in the kernel, and which PMUs take it. Gives -ENOTSUP if the machine lacks something
 * that it needs.
 */
int perf_spec_settle(struct perf_spec *spec, bool is_for_machine, struct pmus *pmus,
		     struct error *error);
/* In the layout of `perf record -vv`. */
void perf_spec_print(const struct perf_spec *spec);

/* Whether it counts nanoseconds. */
static inline bool perf_spec_is_clock(const struct perf_spec *spec)
{
	return spec->attributes.type == PERF_TYPE_SOFTWARE &&
	       spec->attributes.config <= PERF_COUNT_SW_TASK_CLOCK;
}

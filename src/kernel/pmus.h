/*
 * Where a perf event may be opened, as sysfs tells.
 *
 * A hybrid CPU has a PMU for each kind of core, whose `cpus` file lists those cores. An event
 * counts only on the cores of its PMU, and one that names no PMU goes to the first. So `cycles` has
 * to be opened once for each. A PMU outside the cores has a `cpumask` file, with one CPU for each
 * of its units. Any other CPU stands for one of those, which would then be counted twice.
 */
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>

#include "kernel/cpus.h"

#define PMUS_DIRECTORY "/sys/bus/event_source/devices"

enum {
	PMU_LIMIT = 8,
	PMU_NAME_BYTES = 64
};

struct pmu {
	char name[PMU_NAME_BYTES]; /* empty if it may be opened anywhere */
	uint32_t type;
	bool is_core_kind;
	struct cpus cpus;
};

struct pmus {
	size_t count;
	struct pmu items[PMU_LIMIT];
	bool is_partial; /* some kind of core has none of them */
};

/*
 * Finds at least one. A raw event is for every kind of core, unless it `is_named` by its PMU: the
 * first kind's type is that of raw events.
 */
void pmus_find(struct pmus *pmus, const struct perf_event_attr *attributes, bool is_named);
void pmus_remove(struct pmus *pmus, size_t index);
/* The one that takes the event on a CPU, or NULL. */
const struct pmu *pmus_on_cpu(const struct pmus *pmus, int cpu);

/* The attributes with which this PMU takes the event. */
struct perf_event_attr pmu_attributes(const struct pmu *pmu, struct perf_event_attr attributes);

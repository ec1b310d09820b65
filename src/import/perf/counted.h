/*
 * With `perf record -e '{a,b}:S'`, a sample of the group's leader holds the running total of each
 * member. It stands for a sample of every member that has grown, whose period is that growth.
 */
#pragma once

#include "kernel/perf_counts.h"
#include "source/sampler/events.h"

/* All zeroes is empty. */
struct perf_totals {
	struct map by_task; /* each a map of totals, by the event's id */
	bool has_warned;
};

/* Gives what each member has grown by. A sample with no totals has no members. */
void perf_totals_advance(struct perf_totals *totals, const struct perf_sample *sample,
			 struct perf_counts *growth);
/* For a new task, whose id an earlier one may have had. */
void perf_totals_forget(struct perf_totals *totals, uint32_t tid);
void perf_totals_free(struct perf_totals *totals);

/* Passes on the samples that this one stands for. */
void perf_counted_put(struct perf_events *events, const struct perf_sample *sample,
		      const struct perf_counts *growth);

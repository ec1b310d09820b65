/* Counts perf events and groups of them, without sampling. */
#pragma once

#include "source/counters/counters.h"

struct tally {
	double value; /* scaled for the time that it shared the hardware */
	uint64_t enabled_ns, running_ns;
};

struct raw_tally {
	uint64_t value, enabled_ns, running_ns;
};

struct tallied_event {
	struct perf_spec *spec;
	struct counters counters; /* none if the machine lacks it */
	bool is_pooled; /* each thread has a counter for each kind of core, or for each core */
	struct error problem; /* which then says what is missing */
	ARRAY(struct tally)
	changes; /* of each counter, up to the last reading from the one before */
	ARRAY(struct raw_tally) totals;
};

struct tallies {
	ARRAY(struct tallied_event) events;
};

/* An event that the machine lacks is no error. Close them even if this fails. */
int tallies_open(struct tallies *tallies, struct perf_specs *specs, struct counter_scope scope,
		 bool is_per_cpu, struct error *error);
void tallies_read(struct tallies *tallies);
/* Of the changes on one CPU, or with -1 on all. */
struct tally tallies_sum(const struct tallied_event *event, int cpu);
void tallies_close(struct tallies *tallies);

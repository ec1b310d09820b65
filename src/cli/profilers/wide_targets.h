/* Traces the whole machine on behalf of the targets, for the profilers that must. */
#pragma once

#include "cli/options/trace_plan.h"
#include "session/targets.h"
#include "view/analysers/analysis.h"

/* Which tasks' events a profiler needs to tell of its targets. Each takes the machine's with none.
 */
enum reach {
	REACH_AS_ASKED, /* the targets' own, on the CPUs of -C */
	REACH_RUNS,	/* the same, with their waits */
	REACH_STATES,	/* the same, on every CPU */
	REACH_CPUS,	/* every task's, on the CPUs of -C */
	REACH_MACHINE	/* every task's, on every CPU */
};

/* All zeroes is closed. */
struct wide_targets {
	struct trace_targets asked;
	struct cpus cpus;
	struct targets finder; /* if they are running processes or a cgroup */
	struct subjects subjects;
	uint64_t next_search_ns;
};

/* Widens the plan's targets, and tells the analyser what was asked for. Free it even on failure. */
int wide_targets_open(struct wide_targets *wide, enum reach reach, struct trace_plan *plan,
		      struct analysis_options *options, struct error *error);
/* Warns of a recording that may not have what the profiler needs. */
void wide_targets_check_file(enum reach reach, const struct analysis_options *options,
			     const struct catalog *catalog);
/* Call it often. It also finds the processes that have joined a cgroup. */
bool wide_targets_have_ended(struct wide_targets *wide);
void wide_targets_free(struct wide_targets *wide);

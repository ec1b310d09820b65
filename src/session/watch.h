/* Runs sources that only watch: over a command, over running processes, or over the machine. */
#pragma once

#include "pipeline/pipeline.h"
#include "select/trace_targets.h"
#include "session/descriptors.h"
#include "source/counters/counters.h"

struct watch_options {
	char *const *program; /* or NULL */
	const struct trace_targets *targets;
	uint64_t duration_ns; /* or 0 */
	bool shows_status;
	/* The scope is that of the targets. The program has not run yet. */
	int (*start)(void *context, struct counter_scope scope, struct error *error);
	/* Returns the time of the next step, or 0 to end. */
	uint64_t (*step)(void *context, uint64_t now_ns);
	/* Is called last, whether or not the start worked. A program may still be running. */
	int (*finish)(void *context, int result, struct error *error);
	void *context;
	struct pipeline *pipeline; /* to flush, and to describe the run to; or NULL */
	bool uses_scope;	   /* for perf events, which a setuid program loses */
	struct result_streams result_streams;
};

/* Waits for the program, and sets its wait status. */
int watch_run(const struct watch_options *options, int *wait_status, struct error *error);

/* The syscalls of each thread, summed, in the layout of `perf trace -s`. */
#pragma once

#include "base/output.h"
#include "event/catalog.h"

/* Set the catalog, and leave the rest zero. */
struct trace_summary {
	const struct catalog *catalog;
	struct map threads;
	bool has_tallies; /* the kernel's sums, which then stand in for the syscalls themselves */
};

void trace_summary_add(struct trace_summary *summary, const struct event *event);
void trace_summary_print(struct trace_summary *summary, bool with_errors, bool with_runtime,
			 struct output *output);
void trace_summary_print_json(struct trace_summary *summary, struct output *output);
void trace_summary_free(struct trace_summary *summary);

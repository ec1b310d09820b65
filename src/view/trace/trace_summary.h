/* Syscalls, summed: in the layout of `perf trace -s`, or of `strace -c`. */
#pragma once

#include "base/output.h"
#include "event/catalog.h"

enum counts_order {
	COUNTS_NONE,
	COUNTS_BY_TIME,
	COUNTS_BY_LEAST,
	COUNTS_BY_MOST,
	COUNTS_BY_MEAN,
	COUNTS_BY_CALLS,
	COUNTS_BY_ERRORS,
	COUNTS_BY_NAME,
};

/* Set the first three, and leave the rest zero. */
struct trace_summary {
	const struct catalog *catalog;
	bool is_merged;		 /* all threads count as one */
	unsigned hidden_endings; /* of enum tasks_ending; such syscalls do not count */
	struct map threads;
	bool has_tallies; /* the kernel's sums, which then stand in for the syscalls themselves */
};

void trace_summary_add(struct trace_summary *summary, const struct event *event);
void trace_summary_print(struct trace_summary *summary, bool with_errors, bool with_runtime,
			 struct output *output);
/* The summary must be merged. */
void trace_summary_print_counts(struct trace_summary *summary, enum counts_order order,
				struct output *output);
void trace_summary_print_json(struct trace_summary *summary, struct output *output);
void trace_summary_free(struct trace_summary *summary);

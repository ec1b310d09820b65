/* The view of `weft trace`: a line for each event as in perf trace, or JSON, and a summary. */
#pragma once

#include "query/reading.h"
#include "select/trace_gate.h"
#include "view/trace/trace_line.h"
#include "view/trace/trace_summary.h"

struct trace_options {
	struct trace_layout layout;
	const struct trace_choice *choice;
	const struct trace_targets *targets;
	uint64_t max_lines;
	bool is_json, hides_events, has_summary, has_errno_summary, has_runtime, has_stats;
	enum counts_order counts_order; /* of strace's table, which then is the summary */
	const char *file_prefix;	/* of a file for each task; or NULL */
};

struct trace_view;

/* The options and the output must last. */
struct trace_view *trace_view_create(const struct trace_options *options,
				     const struct catalog *catalog, struct output *output);
void trace_view_put(struct trace_view *view, const struct event *event);
bool trace_view_is_full(const struct trace_view *view);
/* Shows a syscall that has been blocked since before a time, so that the reader sees what waits. */
void trace_view_show_waiting(struct trace_view *view, uint64_t before_ns);
void trace_view_flush(struct trace_view *view);
/* `reads_proc` says how the source found what descriptors refer to. */
void trace_view_finish(struct trace_view *view, bool reads_proc);
void trace_view_destroy(struct trace_view *view);

/* Takes a struct trace_options. */
void view_trace(struct reading *reading, const void *options);

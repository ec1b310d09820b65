/* Checks the options of `weft trace`, and turns them into those of its session and its view. */
#pragma once

#include "cli/options/session_plan.h"
#include "cli/options/strace_plan.h"
#include "select/selector.h"
#include "source/tasks/options.h"
#include "view/trace/trace.h"

struct trace_plan {
	struct trace_choice choice;
	struct trace_targets targets;
	struct tracepoint_set tracepoints;
	struct selector_list selectors;
	bool uses_feed; /* for selectors, or for --flame-graph */
	struct tasks_options tasks;
	struct session_options session;
	struct trace_options view;
	const char *input, *output; /* each may be NULL */
	bool records, prints_tracepoints;
	struct strace_habits habits;
	struct overflows counters;
	bool has_perfs_list; /* of events, which then has no signals unless it names them */
};

/* The plan must not move. Free it even if this fails. */
int trace_plan_make(struct trace_plan *plan, const struct arguments *arguments,
		    struct error *error);
/* Whether it needs no source on this machine. */
bool trace_plan_only_pulls(const struct trace_plan *plan);
void trace_plan_free(struct trace_plan *plan);

/* Of --call-graph, which may be NULL. The bytes change only if it gives some. */
int trace_plan_parse_stacks(const char *text, uint32_t most_bytes, enum tasks_stacks *stacks,
			    uint32_t *bytes, struct error *error);
/* Of --mmap-pages, rounded up to a power of two. Set the default first. */
int trace_plan_parse_ring(const struct arguments *arguments, enum option_id id, uint64_t *bytes,
			  struct error *error);

/* Of --strsize. Set the default first. */
int trace_plan_parse_strsize(const struct arguments *arguments, uint32_t *data_bytes,
			     struct error *error);
/* Syscalls that are only printed have data. Those that are recorded or pushed have none. */
uint32_t trace_plan_default_data_bytes(const struct trace_plan *plan);

/* Turns strace's options into the choice of events and the view of `weft trace`. */
#pragma once

#include "cli/options/options.h"
#include "view/trace/trace.h"

/* What those options ask for beyond the choice of events. All zeroes is perf trace's behaviour. */
struct strace_habits {
	bool keeps_signals; /* strace shows them whichever syscalls are chosen */
	bool names_results, tells_peers, is_quiet;
};

/* Returns 1 if it has taken the option, and 0 if that does not choose events in strace's way. */
int strace_plan_choice(struct strace_habits *habits, struct trace_choice *choice,
		       const struct given_option *given, struct error *error);
/* Call it after perf's options have been applied to the view. */
int strace_plan_view(struct trace_options *view, const struct arguments *arguments,
		     struct error *error);

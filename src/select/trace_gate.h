/*
 * Applies `weft trace`'s choice of events in weft itself. Events from a file or from ptrace get
 * every test. Events from BPF get only the tests that the programs could not run.
 */
#pragma once

#include "select/trace_choice.h"
#include "select/trace_targets.h"

struct trace_gate {
	const struct trace_choice *choice;
	const struct trace_targets *targets;
	const struct catalog *catalog;
	bool follows_kernel; /* which has applied the rest */
	bool keeps_hidden;   /* what trace_choice_hides(), for a summary */
	bool is_off;	     /* set it if there is a --switch-on */
	uint64_t start_ns;
	uint64_t room; /* for how many more events; a view counts its lines itself */
	struct map kinds;
};

/* It may shorten the event's stack. */
bool trace_gate_admits(struct trace_gate *gate, struct event *event);
void trace_gate_free(struct trace_gate *gate);

/*
 * Checks that each filter suits the events that it is for, among the syscalls and these schemas.
 * `tracepoints` is NULL, or has the tracepoint of each. `data_bytes` is 0 if syscalls have no data.
 */
int trace_gate_check(const struct trace_choice *choice, const struct schema *const *schemas,
		     const struct tracepoint *const *tracepoints, size_t count, uint32_t data_bytes,
		     struct error *error);

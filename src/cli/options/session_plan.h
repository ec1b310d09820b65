/* The options that every command with a session shares: its targets, its length and its file. */
#pragma once

#include "cli/options/options.h"
#include "session/session.h"

/* With `is_live`, it also checks that the targets exist, and takes none to mean the machine. */
int trace_targets_parse(struct trace_targets *targets, const struct arguments *arguments,
			bool is_live, struct error *error);
void trace_targets_free(struct trace_targets *targets);

/* --duration, --flight and --rotate, with the options that go with them. */
int session_plan_parse(struct session_options *session, const struct arguments *arguments,
		       struct error *error);
/* The same and the targets, for the commands that take them as perf stat does. */
int session_plan_parse_all(struct session_options *session, struct trace_targets *targets,
			   const struct arguments *arguments, struct error *error);

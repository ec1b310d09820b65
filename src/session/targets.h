/* Finds the running processes of a session's targets, and tells when they have ended. */
#pragma once

#include "base/map.h"
#include "select/trace_targets.h"
#include "source/counters/counters.h"

struct targets {
	struct trace_targets *given;
	struct pid_list threads;
	ARRAY(int) pidfds; /* of the first processes that still run */
	struct map known;  /* by pid */
	int cgroup_fd;	   /* or 0 */
	size_t children_left_out;
};

/* Adds the processes of --tree and -G to the given ones. Free the targets even if this fails. */
int targets_open(struct targets *targets, struct trace_targets *given, struct error *error);
/* Improves on the error of a source, if the cause is that perf events cannot have the cgroup. */
int targets_explain(const struct targets *targets, int result, struct error *error);
/* For perf events. With a launched program, give its pid. */
struct counter_scope targets_scope(struct targets *targets, pid_t launched);
/* Appends the processes of --tree and -G that it has not given before, parents first. */
void targets_find_new(struct targets *targets, struct pid_list *found);
/* Says that weft is live, and tells of children that a user may have meant too. */
void targets_announce(const struct targets *targets);
bool targets_have_ended(struct targets *targets);
void targets_free(struct targets *targets);

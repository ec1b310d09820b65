/* Holds a traced process for a moment, to change its patches. */
#pragma once

#include "source/calls/calls_state.h"
#include "source/calls/inject/patch.h"

struct visit {
	struct tracee tracee;
	struct proc_maps maps;
	struct resume_points points;
	struct patch_target target;
};

/* Gives -ESRCH if the process does not map the arena. The visit must not move. End it in any case.
 */
int visit_begin(struct visit *visit, struct calls *calls, struct arena *arena, pid_t pid,
		struct error *error);
void visit_end(struct visit *visit);

/* The memory of a process that is not held, so no thread can be borrowed. Close its descriptor. */
struct remote visit_open_running(pid_t tid);

#include "source/calls/inject/visit.h"

#include <errno.h>

/* A parent in vfork stops only once its child, which may be waiting for the recorder, goes on. */
static void serve_others(void *context)
{
	struct calls *calls = context;

	calls_read_rings(calls, UINT64_MAX);
	ARRAY_EACH(arena, calls->arenas)
		mailbox_serve(calls, *arena, calls->stopping_pid);
}

int visit_begin(struct visit *visit, struct calls *calls, struct arena *arena, pid_t pid,
		struct error *error)
{
	*visit = (struct visit){
		.tracee.remote.memory_fd = -1,
		.target = { .remote = &visit->tracee.remote,
			    .may_thin = arena->has_budget,
			    .points = &visit->points,
			    .placements = &arena->nesting.placements,
			    .pid = pid },
	};
	if (!arena_is_mapped_by(arena, pid))
		return -ESRCH;

	const bool is_nested = calls->stopping_pid;

	calls->stopping_pid = is_nested ? calls->stopping_pid : pid;

	const int result = tracee_hold_serving(&visit->tracee, pid, is_nested ? NULL : serve_others,
					       calls, error);

	calls->stopping_pid = is_nested ? calls->stopping_pid : 0;
	if (result < 0)
		return result;
	visit->tracee.syscall_mark = RT_SYSCALL_MARK;
	if (proc_maps_read(&visit->maps, visit->tracee.remote.pid) < 0 ||
	    !(visit->target.runtime_base = resident_locate(&visit->maps, arena->inode)))
		return -ESRCH;
	resume_points_of_held(&visit->points, &visit->tracee);
	return 0;
}

void visit_end(struct visit *visit)
{
	tracee_release(&visit->tracee);
	proc_maps_free(&visit->maps);
	resume_points_free(&visit->points);
}

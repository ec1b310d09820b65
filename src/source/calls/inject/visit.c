#include "source/calls/inject/visit.h"

#include <errno.h>

int visit_begin(struct visit *visit, struct calls *calls, struct arena *arena, pid_t pid,
		struct error *error)
{
	*visit = (struct visit){
		.tracee.remote.memory_fd = -1,
		.target = { .remote = &visit->tracee.remote,
			    .points = &visit->points,
			    .placements = &arena->nesting.placements,
			    .pid = pid },
	};
	if (!arena_is_mapped_by(arena, pid))
		return -ESRCH;

	const bool is_nested = calls->stopping_pid;

	calls->stopping_pid = is_nested ? calls->stopping_pid : pid;

	const int result = tracee_hold_serving(
		&visit->tracee, pid, is_nested ? NULL : calls->serve_others, calls, error);

	calls->stopping_pid = is_nested ? calls->stopping_pid : 0;
	if (result < 0)
		return result;
	if (proc_maps_read(&visit->maps, visit->tracee.remote.pid) < 0 ||
	    !(visit->target.runtime_base = arena_find_runtime(&visit->maps, arena->inode)))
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

static int64_t refuse_syscall(void *context, uint64_t number, const uint64_t args[6])
{
	(void)context, (void)number, (void)args;
	return -EPERM;
}

struct remote visit_open_running(pid_t tid)
{
	return (struct remote){ .pid = tid,
				.memory_fd = remote_open_memory(tid),
				.syscall = refuse_syscall };
}

/* A dropped function loses its entry at once, and its exits when none of its frames is open. */
#include "source/calls/inject/thinning.h"

#include <errno.h>

#include "source/calls/inject/regions.h"
#include "source/calls/inject/visit.h"

static void thin_process(struct calls *calls, struct arena *arena, pid_t pid)
{
	struct visit visit;
	struct error error;
	int result = visit_begin(&visit, calls, arena, pid, &error);

	if (result == 0 && (result = regions_thin(&calls->library, &visit.target, &visit.maps)) < 0)
		error_system(&error, -result, "cannot write to process %d", pid);
	visit_end(&visit);
	if (result < 0 && result != -ESRCH && !calls->has_told_refusal) {
		notice("--overhead may not hold: %s", error.text);
		calls->has_told_refusal = true;
	}
}

static void note_open(bool *is_open, const struct frames *frames)
{
	ARRAY_EACH(frame, frames->frames)
		is_open[frame->callee] = true;
}

/* Returns whether it has closed one. */
static bool close_dropped(struct calls *calls)
{
	bool *is_open = memory_zeroed(calls->library.callees.count, sizeof(*is_open));
	const struct family *family;
	const struct frames *parked;
	bool has_closed = false;

	ARRAY_EACH(arena, calls->arenas)
		for (size_t at = 0; (family = map_next(&(*arena)->families, &at));) {
			ARRAY_EACH(nester, family->nesters)
				note_open(is_open, &(*nester)->stack);
			for (size_t next = 0; (parked = map_next(&family->parked_by_area, &next));)
				note_open(is_open, parked);
		}
	calls->has_lingering = false;
	for (size_t i = 0; i < calls->library.callees.count; i++) {
		struct callee *callee = &calls->library.callees.items[i];

		if (!callee->is_dropped || callee->is_closed)
			continue;
		callee->is_closed = !is_open[i];
		has_closed |= callee->is_closed;
		calls->has_lingering |= is_open[i];
	}
	free(is_open);
	return has_closed;
}

void thinning_keep_budget(struct calls *calls, uint64_t now_ns)
{
	const bool has_closed = calls->has_lingering && close_dropped(calls);
	struct pid_list processes = { 0 };

	ARRAY_EACH(arena, calls->arenas)
		arena_list_processes(*arena, &processes);

	const bool has_dropped = budget_check(&calls->budget, &calls->library, &processes, now_ns);

	for (size_t i = 0; (has_dropped || has_closed) && i < calls->arenas.count; i++) {
		processes.pids.count = 0;
		arena_list_processes(calls->arenas.items[i], &processes);
		ARRAY_EACH(pid, processes.pids)
			thin_process(calls, calls->arenas.items[i], *pid);
	}
	if (has_dropped) {
		calls_catch_up(calls, clock_now_ns());
		budget_settle(&calls->budget, &calls->library);
		calls->has_lingering = true;
	}
	free(processes.pids.items);
}

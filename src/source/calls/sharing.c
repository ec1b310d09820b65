#include "source/calls/sharing.h"

#include "source/calls/regions.h"
#include "source/calls/visit.h"

static void tell_lost(struct calls *calls, pid_t pid, uint64_t from_ns, const char *what,
		      const char *reason)
{
	const struct event loss =
		event_loss((uint32_t)pid, from_ns, clock_now_ns() - from_ns, 0, what, reason);

	store_writer_event(calls->library.writer, &loss);
}

void sharing_give_way(struct calls *calls, struct arena *arena, const struct patch_target *asker,
		      struct elf_range range)
{
	struct unpatching how = { { range.start & PAGE_MASK, ROUND_UP(range.end, PAGE_SIZE) },
				  .is_trial = true };
	struct pid_list threads = { 0 };
	struct visit visit;
	struct error error;

	if (regions_unpatch(asker, how) <= 0)
		return;
	how.is_trial = false;
	proc_list_tasks(asker->pid, &threads);
	/* If its other threads cannot be held, the program is about to change the code under them
	 * too. */
	if (threads.pids.count > 1) {
		regions_unpatch(visit_begin(&visit, calls, arena, asker->pid, &error) == 0
					? &visit.target
					: asker,
				how);
		visit_end(&visit);
	} else {
		regions_unpatch(asker, how);
	}
	tell_lost(calls, asker->pid, clock_now_ns(), "calls in some pages",
		  "the program dropped or rewrote them");
	free(threads.pids.items);
}

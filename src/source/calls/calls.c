#include "source/calls/calls.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <stddef.h>
#include <unistd.h>

#include "source/calls/admission.h"
#include "source/calls/budget.h"
#include "source/calls/mailbox.h"
#include "source/calls/open_frames.h"
#include "source/calls/ring.h"

enum {
	HOLD_TRIES = 200,
	BUSY_BYTES = RT_RING_BYTES / 8
};

struct calls {
	struct library library;
	struct resident_options resident;
	struct tick_clock clock;
	struct nest_context nesting; /* what each arena starts with */
	uint64_t caught_up_ns;
	ARRAY(struct arena *) arenas;
	struct robust_list_head robust;
	struct budget budget;
	pid_t stopping_pid; /* the process that is being held, to be unpatched */
	bool has_told_refusal;
};

struct calls *calls_create(const struct calls_options *options, struct store_writer *writer,
			   struct event_gate *gate)
{
	const struct choice *choice = options->choice;
	struct calls *calls = memory_zeroed(1, sizeof(*calls));
	const bool uses_tsc = !options->avoids_tsc && clock_tsc_is_reliable();

	calls->library = (struct library){ .writer = writer,
					   .choice = options->choice,
					   .symbol_directory = options->symbol_directory };
	calls->resident =
		(struct resident_options){ options->drops_when_full, !uses_tsc, choice->watches_cpu,
					   choice_wants_values(choice) };
	for (size_t number = 1; options->handles_signals && number < NSIG; number++)
		calls->resident.trigger_signals |= (uint64_t)(choice->signal_rules[number] != 0)
						   << (number - 1);
	calls->nesting = (struct nest_context){ .has_values = choice_wants_values(choice),
						.estimates_returns = choice->estimates_returns,
						.library = &calls->library,
						.clock = &calls->clock,
						.rules = &choice->steps,
						.gate = gate,
						.max_depth = options->max_depth };
	tick_clock_init(&calls->clock, uses_tsc);
	budget_init(&calls->budget, options->overhead, uses_tsc);
	if (gate)
		store_writer_property(writer, "is_filtered", "true");
	store_writer_property(writer, "calls.clock", "%s", uses_tsc ? "tsc" : "vdso");
	store_writer_property(writer, "pattern", "%s", options->choice->is_glob ? "glob" : "regex");
	/* When this thread dies, the kernel marks each arena on the list, and no process waits for
	 * it. */
	calls->robust = (struct robust_list_head){ .list.next = &calls->robust.list,
						   .futex_offset = ARENA_ROBUST_OFFSET };
	syscall(SYS_set_robust_list, &calls->robust, sizeof(calls->robust));
	return calls;
}

/* Takes the descriptor. */
static int add_arena(struct calls *calls, int fd, pid_t pid, struct arena **out)
{
	const int result = fd < 0 ? fd : arena_create(fd, pid, &calls->nesting, &calls->clock, out);

	if (result < 0)
		return result;

	struct robust_list *entry = (struct robust_list *)arena_robust_entry(*out);

	entry->next = calls->robust.list.next;
	__atomic_store_n(&calls->robust.list.next, entry, __ATOMIC_RELEASE);
	__atomic_store_n(&(*out)->control->owner, (uint32_t)gettid(), __ATOMIC_RELEASE);
	(*out)->has_budget = calls->budget.share > 0;
	ARRAY_PUSH(calls->arenas, *out);
	return 0;
}

static void remove_arena(struct calls *calls, size_t index)
{
	struct arena *arena = calls->arenas.items[index];
	const struct robust_list *entry = (struct robust_list *)arena_robust_entry(arena);
	struct robust_list *before = &calls->robust.list;

	__atomic_store_n(&arena->control->owner, 0, __ATOMIC_SEQ_CST);
	while (before->next != entry)
		before = before->next;
	before->next = entry->next;
	calls->arenas.items[index] = calls->arenas.items[--calls->arenas.count];
	arena_destroy(arena);
}

void calls_destroy(struct calls *calls)
{
	if (!calls)
		return;
	while (calls->arenas.count)
		remove_arena(calls, calls->arenas.count - 1);
	syscall(SYS_set_robust_list, NULL, sizeof(calls->robust));
	budget_finish(&calls->budget, &calls->library);
	if (calls->library.modules.count)
		choice_warn_unmatched(calls->library.choice);
	if (calls->library.skipped.count)
		notice("%zu of the chosen functions could not be patched safely (see `weft info "
		       "--patches`)",
		       calls->library.skipped.count);
	library_free(&calls->library);
	free(calls->arenas.items);
	free(calls);
}

void calls_tell_untraced(struct calls *calls, pid_t pid, const char *path, const char *reason)
{
	library_tell_untraced(&calls->library, pid, path, reason);
}

/* Installs the runtime unless the target has one, and gives it a new arena. */
static int connect_runtime(struct calls *calls, struct tracee *tracee, pid_t pid,
			   const struct proc_maps *maps, struct patch_target *target,
			   struct arena **arena)
{
	const bool is_new = !target->runtime_base;

	tracee->syscall_mark = RT_SYSCALL_MARK;

	const int64_t base =
		is_new ? resident_install(tracee, maps) : (int64_t)target->runtime_base;

	if (base < 0)
		return (int)base;
	target->runtime_base = (uint64_t)base;

	int result =
		resident_configure(&tracee->remote, target->runtime_base, maps, &calls->resident);

	if (result == 0)
		result = add_arena(calls, resident_map_arena(tracee, target->runtime_base), pid,
				   arena);
	if (!*arena) {
		if (is_new)
			resident_uninstall(&tracee->remote, target->runtime_base);
		return result;
	}
	(*arena)->is_configured = true;
	target->placements = &(*arena)->nesting.placements;
	target->pid = pid;
	target->diversions = (*arena)->has_budget ? &(*arena)->diversions : NULL;
	/* The hot path reads the thread pointer, which a new program has yet to set. */
	ARRAY_EACH(thread, tracee->threads)
		if (!thread->registers.fs_base)
			tracee_set_thread_pointer(thread, target->runtime_base + RT_STATE_OFFSET);
	return 0;
}

void calls_enter_program(struct calls *calls, struct tracee *tracee)
{
	const pid_t pid = tracee->remote.pid;
	const uint64_t now_ns = clock_now_ns();
	const char *refusal = tracee->remote.memory_fd < 0
				      ? "its memory cannot be reached"
				      : admission_refusal(tracee, false, calls->library.choice);
	struct patch_target target = { .remote = &tracee->remote };
	struct proc_maps maps = { 0 };
	struct arena *arena = NULL;
	struct error error;

	calls_catch_up(calls, now_ns);
	ARRAY_EACH(old, calls->arenas)
		arena_end_process(*old, pid, now_ns);

	int result = refusal ? 0 : proc_maps_read(&maps, pid);

	if (!refusal && result == 0)
		result = connect_runtime(calls, tracee, pid, &maps, &target, &arena);
	if (arena) {
		resident_sync(&calls->library, &target, &maps);
		arena->silences_profiling = target.silences_profiling;
	}
	if (result < 0 && result != -ESRCH) {
		error_system(&error, -result, "the runtime could not be put in");
		refusal = error.text;
	}
	if (refusal) {
		char *path = proc_executable(pid);

		calls_tell_untraced(calls, pid, path, refusal);
		free(path);
	}
	proc_maps_free(&maps);
}

int calls_expect_preload(struct calls *calls, pid_t pid, int arena_fd)
{
	struct arena *arena;

	return add_arena(calls, arena_fd, pid, &arena);
}

static int check_resident(const struct tracee *tracee, pid_t pid, uint64_t base,
			  struct error *error)
{
	uint32_t owner = 0;

	if (!resident_is_ours(&tracee->remote, base))
		return error_set(error, EBUSY,
				 "cannot attach to process %d: it holds the runtime of another "
				 "build of weft "
				 "(use that build, or restart the process)",
				 pid);
	remote_read(&tracee->remote, base + RT_CONTROL_OFFSET + offsetof(struct rt_control, owner),
		    &owner, sizeof(owner));
	if (owner && !(owner & RT_OWNER_GONE))
		return error_set(error, EBUSY,
				 "cannot attach to process %d: it is already traced by weft, "
				 "process %" PRIu32 " (stop that first)",
				 pid, owner & FUTEX_TID_MASK);
	return 0;
}

/* Holds the process with its code as in its files, and with no thread in what will be rewritten. */
static int hold_clean(struct tracee *tracee, pid_t pid, struct proc_maps *maps,
		      struct patch_target *target, struct error *error)
{
	for (int try = 0; try < HOLD_TRIES; try++) {
		int result = tracee_hold(tracee, pid, error);

		if (result < 0)
			return result;
		if ((result = proc_maps_read(maps, tracee->remote.pid)) < 0)
			return error_system(error, -result,
					    "cannot read the mappings of process %d", pid);
		target->runtime_base = resident_locate(maps, 0);
		if (!target->runtime_base)
			return 0;
		if ((result = check_resident(tracee, pid, target->runtime_base, error)) < 0)
			return result;
		tracee->syscall_mark = RT_SYSCALL_MARK;
		if ((result = resident_unpatch(target, maps)) < 0)
			return error_system(error, -result,
					    "cannot remove old patches from process %d", pid);
		if (!resident_is_running(tracee, target->runtime_base))
			return 0;
		tracee_release(tracee);
		usleep(2000);
	}
	return error_set(error, EBUSY,
			 "cannot attach to process %d: a thread is stopped inside an earlier patch "
			 "(let the process run, and try again)",
			 pid);
}

int calls_attach(struct calls *calls, pid_t pid, struct tracee *tracee, struct error *error)
{
	struct address_list pinned = { 0 };
	struct patch_target target = { .remote = &tracee->remote,
				       .held = tracee,
				       .pinned = &pinned };
	struct proc_maps maps = { 0 };
	struct arena *arena = NULL;

	proc_maps_read(&maps, pid);

	struct unwind_tables *tables = unwind_tables_read(&calls->library, pid, &maps);
	int result = hold_clean(tracee, pid, &maps, &target, error);
	const char *refusal =
		result == 0 ? admission_refusal(tracee, true, calls->library.choice) : NULL;

	if (refusal) {
		char *path = proc_executable(pid);

		notice("cannot trace the calls of process %d: %s", pid, refusal);
		calls_tell_untraced(calls, pid, path, refusal);
		free(path);
	} else if (result == 0 &&
		   (result = connect_runtime(calls, tracee, pid, &maps, &target, &arena)) < 0) {
		error_system(error, -result, "cannot put the runtime into process %d", pid);
	} else if (arena) {
		open_frames_find(tables, tracee, pid, target.runtime_base, arena, &pinned);
		resident_sync(&calls->library, &target, &maps);
	}
	unwind_tables_destroy(tables);
	proc_maps_free(&maps);
	free(pinned.addresses.items);
	return result;
}

static bool maps_arena(const struct arena *arena, pid_t pid)
{
	struct proc_maps maps = { 0 };
	struct pid_list threads = { 0 };

	/* Any thread will do, and the first may have ended. */
	proc_list_tasks(pid, &threads);
	if (threads.pids.count && proc_maps_read(&maps, pid) == 0 && !maps.mappings.count)
		proc_maps_read(&maps, threads.pids.items[threads.pids.count - 1]);

	const bool is_mapped = resident_locate(&maps, arena->inode) != 0;

	proc_maps_free(&maps);
	free(threads.pids.items);
	return is_mapped;
}

static void restore_process(const struct arena *arena, pid_t pid)
{
	struct tracee tracee;
	struct patch_target target = { .remote = &tracee.remote, .held = &tracee };
	struct proc_maps maps = { 0 };
	struct error error;

	if (maps_arena(arena, pid)) {
		int result = tracee_hold(&tracee, pid, &error);

		tracee.syscall_mark = RT_SYSCALL_MARK;
		if (result == 0 && proc_maps_read(&maps, tracee.remote.pid) == 0 &&
		    (target.runtime_base = resident_locate(&maps, arena->inode)) &&
		    (result = resident_unpatch(&target, &maps)) < 0)
			error_system(&error, -result, "cannot write to process %d", pid);
		tracee_release(&tracee);
		if (result < 0 && result != -ESRCH)
			notice("the patches stay in, switched off: %s", error.text);
	}
	proc_maps_free(&maps);
}

void calls_detach(struct calls *calls)
{
	ARRAY_EACH(arena, calls->arenas) {
		struct pid_list processes = { 0 };

		if (!arena_has_writers(*arena))
			continue;
		calls_catch_up(calls, clock_now_ns());
		(*arena)->nesting.stopped_ns = clock_now_ns();
		/* First, so that no thread waits for an answer while its parent, in vfork, is
		 * waited for. */
		__atomic_store_n(&(*arena)->control->owner, 0, __ATOMIC_SEQ_CST);
		arena_list_processes(*arena, &processes);
		for (size_t i = 0; i < processes.pids.count; i++) {
			restore_process(*arena, processes.pids.items[i]);
			proc_list_children(processes.pids.items[i], &processes);
		}
		free(processes.pids.items);
	}
}

/* One thread's trigger switches tracing for all, so their cells are then taken in time order. */
static uint64_t drain_in_order(struct calls *calls, uint64_t until_ns)
{
	for (uint64_t total = 0, bytes = 0;; total += bytes) {
		uint64_t first_ns = UINT64_MAX, second_ns = until_ns;

		struct ring *first = NULL;

		ARRAY_EACH(arena, calls->arenas) {
			arena_adopt_rings(*arena);
			ARRAY_EACH(ring, (*arena)->rings) {
				const uint64_t next_ns = ring_next_ns(*ring);

				if ((*arena)->nesting.stopped_ns &&
				    next_ns > (*arena)->nesting.stopped_ns)
					continue;
				second_ns = MIN(second_ns, MAX(first_ns, next_ns));
				if (next_ns < first_ns)
					first_ns = next_ns, first = *ring;
			}
		}
		if (!first || !(bytes = ring_drain(first, second_ns, false)))
			return total;
	}
}

/* Returns whether more is likely to be waiting. */
static bool drain_until(struct calls *calls, uint64_t until_ns)
{
	bool is_busy = false;

	tick_clock_update(&calls->clock);
	if (calls->nesting.rules->switches) {
		until_ns = MIN(until_ns, calls->clock.latest.ns);
		is_busy = drain_in_order(calls, until_ns) >= BUSY_BYTES;
	}
	ARRAY_EACH(arena, calls->arenas)
		is_busy |= arena_drain(*arena, until_ns) >= BUSY_BYTES;
	return is_busy;
}

void calls_catch_up(struct calls *calls, uint64_t time_ns)
{
	if (time_ns <= calls->caught_up_ns)
		return;
	calls->caught_up_ns = clock_now_ns();
	drain_until(calls, calls->caught_up_ns);
}

/* A parent in vfork stops only once its child, which may be waiting for the recorder, goes on. */
static void serve_others(void *context)
{
	struct calls *calls = context;

	drain_until(calls, UINT64_MAX);
	ARRAY_EACH(arena, calls->arenas)
		mailbox_serve(*arena, &calls->resident, calls->stopping_pid);
}

static void unpatch_dropped(struct calls *calls, const struct arena *arena, pid_t pid)
{
	struct tracee tracee;
	struct error error;

	calls->stopping_pid = pid;

	int result = tracee_hold_serving(&tracee, pid, serve_others, calls, &error);

	if (result == 0 && (result = diversions_undo_dropped(&arena->diversions, &calls->library,
							     &tracee.remote)) < 0)
		error_system(&error, -result, "cannot write to process %d", pid);
	tracee_release(&tracee);
	if (result < 0 && result != -ESRCH && !calls->has_told_refusal) {
		notice("--overhead may not hold: %s", error.text);
		calls->has_told_refusal = true;
	}
}

static void keep_budget(struct calls *calls, uint64_t now_ns)
{
	struct pid_list processes = { 0 };

	ARRAY_EACH(arena, calls->arenas)
		arena_list_processes(*arena, &processes);
	if (budget_check(&calls->budget, &calls->library, &processes, now_ns)) {
		ARRAY_EACH(arena, calls->arenas) {
			processes.pids.count = 0;
			arena_list_processes(*arena, &processes);
			ARRAY_EACH(pid, processes.pids)
				if (maps_arena(*arena, *pid))
					unpatch_dropped(calls, *arena, *pid);
		}
		calls_catch_up(calls, clock_now_ns());
		budget_settle(&calls->budget, &calls->library);
	}
	free(processes.pids.items);
}

bool calls_drain(struct calls *calls)
{
	ARRAY_EACH(arena, calls->arenas)
		(*arena)->doorbell_seen =
			__atomic_load_n(&(*arena)->control->doorbell, __ATOMIC_ACQUIRE);

	const bool is_busy = drain_until(calls, UINT64_MAX);

	ARRAY_EACH(arena, calls->arenas) {
		mailbox_serve(*arena, &calls->resident, 0);
		if (arena_wants_sweep(*arena))
			arena_sweep(*arena, false);
	}
	if (budget_is_due(&calls->budget, clock_now_ns()))
		keep_budget(calls, clock_now_ns());
	return is_busy;
}

bool calls_have_writers(struct calls *calls)
{
	for (size_t i = calls->arenas.count; i-- > 0;)
		if (!arena_has_writers(calls->arenas.items[i])) {
			calls_catch_up(calls, clock_now_ns());
			remove_arena(calls, i);
		}
	return calls->arenas.count > 0;
}

void calls_flush(struct calls *calls)
{
	calls_have_writers(calls);
	ARRAY_EACH(arena, calls->arenas)
		arena_sweep(*arena, true);
}

void calls_wait(const struct calls *calls, struct futex_watch extra, uint64_t timeout_ns)
{
	struct futex_watch *watches = memory_zeroed(calls->arenas.count + 1, sizeof(*watches));
	size_t count = 0;

	watches[count++] = extra;
	ARRAY_EACH(arena, calls->arenas)
		watches[count++] = (struct futex_watch){ &(*arena)->control->doorbell,
							 (*arena)->doorbell_seen };
	futex_wait_any(watches, count, timeout_ns);
	free(watches);
}

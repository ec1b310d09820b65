#include "source/calls/inject/mailbox.h"

#include <errno.h>
#include <signal.h>

#include "base/duration.h"
#include "base/file.h"
#include "kernel/futex.h"
#include "source/calls/inject/locked_memory.h"
#include "source/calls/inject/regions.h"
#include "source/calls/inject/sharing.h"
#include "source/calls/read/ring.h"
#include "source/calls/read/step_output.h"
#include "symbol/debug_server.h"

/* A thread that is stopped must not hold up the recording for ever. */
#define ERRAND_PATIENCE_NS (10 * NS_PER_S)

/* Release: it hands over the words and the data. See runtime/mailbox.c. */
static void post(struct rt_ring *shared, enum rt_mail mail)
{
	__atomic_store_n(&shared->mail, mail, __ATOMIC_RELEASE);
	futex_wake(&shared->mail);
}

static int run_errand(const struct ring *ring, enum rt_mail mail)
{
	const uint64_t deadline_ns = clock_now_ns() + ERRAND_PATIENCE_NS;
	uint32_t state;

	post(ring->shared, mail);
	while ((state = __atomic_load_n(&ring->shared->mail, __ATOMIC_ACQUIRE)) == mail) {
		struct proc_task task;
		const uint64_t before_ns = clock_now_ns();

		futex_wait_any(&(struct futex_watch){ &ring->shared->mail, mail }, 1,
			       10 * NS_PER_MS);
		if (clock_now_ns() - before_ns >= NS_PER_MS &&
		    (proc_task_read(ring->tid, &task) < 0 || task.is_zombie ||
		     before_ns > deadline_ns))
			return -ESRCH;
	}
	return state == RT_MAIL_RESULT ? 0 : -ESRCH;
}

static int64_t errand_syscall(void *context, uint64_t number, const uint64_t args[6])
{
	const struct ring *ring = context;

	ring->shared->words[0] = number;
	memcpy(ring->shared->words + 1, args, 6 * sizeof(*args));

	const int result = run_errand(ring, RT_MAIL_SYSCALL);

	return result < 0 ? result : (int64_t)ring->shared->words[0];
}

static int errand_copy(void *context, uint64_t address, void *data, size_t size, bool is_write)
{
	const struct ring *ring = context;
	struct rt_ring *shared = ring->shared;
	int result = 0;

	for (size_t done = 0, step; done < size && result == 0; done += step) {
		step = MIN(size - done, sizeof(shared->data));
		shared->words[0] = address + done;
		shared->words[1] = step;
		if (is_write)
			memcpy(shared->data, (uint8_t *)data + done, step);
		result = run_errand(ring, is_write ? RT_MAIL_WRITE : RT_MAIL_READ);
		if (!is_write)
			memcpy((uint8_t *)data + done, shared->data, step);
	}
	return result;
}

static void tell_unfollowed(const struct arena *arena, const struct ring *ring, const char *reason)
{
	char path[sizeof(ring->shared->data) + 1] = { 0 };

	memcpy(path, ring->shared->data, sizeof(ring->shared->data));
	library_tell_untraced(arena->nesting.library, ring->tid, path[0] ? path : "a program",
			      reason);
}

static bool sync_modules(const struct calls *calls, struct arena *arena, pid_t pid,
			 const struct remote *remote, uint64_t base, const struct proc_maps *maps)
{
	struct patch_target target = { .remote = remote,
				       .runtime_base = base,
				       .silences_profiling = arena->silences_profiling,
				       .takes_only_hooks = sharing_is_debugged(calls, pid),
				       .placements = &arena->nesting.placements,
				       .pid = pid };

	if (!arena->is_configured && resident_configure(remote, base, maps, &calls->resident) < 0)
		return false;
	arena->is_configured = true;

	const int result = regions_sync(arena->nesting.library, &target, maps);

	debug_server_stop_waiting();
	arena->silences_profiling = target.silences_profiling;
	return result == 0;
}

/* The ids in a ring are the process's own word, so they count only if that task maps the arena. */
static bool serve_in_process(struct calls *calls, struct arena *arena, struct ring *ring,
			     enum rt_request request)
{
	const struct remote remote = { ring->tid, remote_open_memory(ring->tid), ring,
				       errand_syscall, errand_copy };
	struct proc_maps maps = { 0 };
	const uint64_t base =
		proc_maps_read(&maps, ring->tid) == 0 ? arena_find_runtime(&maps, arena->inode) : 0;
	const struct patch_target asker = { .remote = &remote,
					    .runtime_base = base,
					    .pid = ring->pid };
	struct proc_task task;
	bool answer = false;

	if (request == RT_REQUEST_EXEC) {
		answer = base && tracee_watch(ring->tid) == 0;
		if (!answer)
			tell_unfollowed(
				arena, ring,
				proc_task_read(ring->tid, &task) == 0 && task.tracer_pid
					? "a debugger traces it"
					: "following an exec takes ptrace, which was denied");
	} else if (base && request == RT_REQUEST_MODULES) {
		answer = sync_modules(calls, arena, ring->pid, &remote, base, &maps);
	} else if (base && request == RT_REQUEST_OWN_MAPPINGS) {
		struct address_ranges ours = { 0 };

		regions_list(&asker, &ours);
		answer = locked_memory_list(ring->tid, &maps, &ours, ring->shared);
		free(ours.ranges.items);
	} else if (base) {
		struct elf_range range;

		memcpy(&range, ring->shared->data, sizeof(range));
		sharing_give_way(calls, arena, &asker, range);
	} else if (request == RT_REQUEST_MODULES) {
		library_tell_untraced(arena->nesting.library, ring->tid, "libraries loaded late",
				      "the process hides its memory");
	}
	file_close(remote.memory_fd);
	proc_maps_free(&maps);
	return answer;
}

static void serve_reading(struct ring *ring)
{
	uint64_t words[2];

	memcpy(words, ring->shared->data, sizeof(words));
	ring_drain(ring, UINT64_MAX - 1, false);
	step_output_put_readings(ring->nester, words[0], words[1]);
}

static bool serve(struct calls *calls, struct arena *arena, struct ring *ring)
{
	const uint64_t request = __atomic_load_n(&ring->shared->words[0], __ATOMIC_RELAXED);

	switch (request) {
	case RT_REQUEST_MODULES:
	case RT_REQUEST_CODE_CHANGES:
	case RT_REQUEST_OWN_MAPPINGS:
	case RT_REQUEST_EXEC:
		return serve_in_process(calls, arena, ring, (enum rt_request)request);
	case RT_REQUEST_READING:
		serve_reading(ring);
		return true;
	case RT_REQUEST_EXEC_FAILED:
		tracee_unwatch(ring->tid);
		return true;
	case RT_REQUEST_SANDBOXED:
		library_tell_untraced(arena->nesting.library, ring->tid,
				      "a process after it entered its sandbox",
				      "its seccomp filter forbids the runtime's syscalls");
		return true;
	case RT_REQUEST_CLOCKLESS:
		library_tell_untraced(arena->nesting.library, ring->tid,
				      "a process after its prctl(PR_SET_TSC)",
				      "reading the clock would kill it");
		return true;
	case RT_REQUEST_EXEC_PRIVILEGED:
		tell_unfollowed(arena, ring, "it is setuid or has capabilities");
		return true;
	default:
		return true;
	}
}

void mailbox_serve(struct calls *calls, struct arena *arena, pid_t except)
{
	/* Serving one may adopt more. */
	for (size_t i = 0; i < arena->rings.count; i++) {
		struct rt_ring *shared = arena->rings.items[i]->shared;

		if (__atomic_load_n(&shared->mail, __ATOMIC_ACQUIRE) != RT_MAIL_REQUEST ||
		    (except && arena->rings.items[i]->nester->pid == except))
			continue;

		const uint64_t start_ns = clock_now_ns();

		shared->words[0] = serve(calls, arena, arena->rings.items[i]);
		post(shared, RT_MAIL_ANSWER);
		calls->context->held_ns += clock_now_ns() - start_ns;
	}
}

/* A parent in vfork stops only once its child, which may be waiting for the recorder, goes on. */
void mailbox_serve_others(void *context)
{
	struct calls *calls = context;

	calls_read_rings(calls, UINT64_MAX);
	ARRAY_EACH(arena, calls->arenas)
		mailbox_serve(calls, *arena, calls->stopping_pid);
}

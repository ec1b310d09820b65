#include "source/calls/read/arena.h"

#include <errno.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernel/futex.h"
#include "source/calls/read/goroutine_calls.h"
#include "source/spans/spans.h"

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)

enum {
	CROWD_RINGS = 32,
	/* In a crowd, this many busy rings may keep a chunk open from one round to the next. */
	UNTRIMMED_RINGS = 128,
};

static bool has_ring(const struct arena *arena, pid_t tid)
{
	ARRAY_EACH(ring, arena->rings)
		if ((*ring)->tid == tid)
			return true;
	return false;
}

static bool find_among(const struct arena *arena, const struct pid_list *processes,
		       struct task *ids)
{
	struct pid_list threads = { 0 };
	struct proc_task task;
	bool found = false;

	ARRAY_EACH(pid, processes->pids) {
		if (found || proc_task_read(*pid, &task) < 0 ||
		    (uint32_t)task.inner_tid != ids->pid || !arena_is_mapped_by(arena, *pid))
			continue;
		threads.pids.count = 0;
		proc_list_tasks(*pid, &threads);
		for (size_t i = threads.pids.count; i-- > 0 && !found;) {
			const pid_t tid = threads.pids.items[i];

			found = !has_ring(arena, tid) && proc_task_read(tid, &task) == 0 &&
				(uint32_t)task.inner_tid == ids->tid;
			if (found)
				*ids = (struct task){ (uint32_t)tid, (uint32_t)*pid,
						      (uint32_t)task.parent_pid, ids->name };
		}
	}
	free(threads.pids.items);
	return found;
}

/* A thread in another pid namespace waits while its ids are looked up. */
static void translate_ids(const struct arena *arena, struct task *ids)
{
	struct pid_list processes = { 0 };

	arena_list_processes(arena, &processes);
	if (!find_among(arena, &processes, ids)) {
		processes.pids.count = 0;
		proc_list_tasks(0, &processes);
		find_among(arena, &processes, ids);
	}
	free(processes.pids.items);
}

static struct nester *create_nester(struct arena *arena, pid_t pid, pid_t tid, uint32_t fork_token)
{
	struct family *family = map_get(&arena->families, (uint64_t)pid);
	struct nester *nester = memory_zeroed(1, sizeof(*nester));

	if (!family)
		map_put(&arena->families, (uint64_t)pid,
			family = memory_zeroed(1, sizeof(*family)));
	nester_init(nester, &arena->nesting, family, (uint32_t)tid, fork_token);
	nester->pid = pid;
	return nester;
}

static void destroy_nester(void *nester)
{
	nester_finish(nester);
	free(nester);
}

struct nester *arena_early_nester(struct arena *arena, pid_t pid, pid_t tid)
{
	struct nester *nester = create_nester(arena, pid, tid, 0);

	map_put(&arena->early_nesters, (uint64_t)tid, nester);
	return nester;
}

static const char *known_name(struct pipeline *pipeline, uint32_t tid, const char *otherwise)
{
	const struct task *task = map_get(&pipeline_catalog(pipeline)->tasks_by_tid, tid);

	return task && task->name[0] ? task->name : otherwise;
}

static void adopt_ring(struct arena *arena, uint32_t index)
{
	struct rt_ring *shared = &arena->control->rings[index];
	void *cells = mmap(NULL, RT_RING_BYTES, PROT_READ, MAP_SHARED, arena->fd,
			   (off_t)ring_file_offset(index));
	char name[sizeof(shared->name) + 1] = { 0 };
	struct task ids = { LOAD(shared->tid), LOAD(shared->pid), LOAD(shared->parent_pid), name };

	if (cells == MAP_FAILED)
		return;
	memcpy(name, shared->name, sizeof(shared->name));
	if (LOAD(shared->foreign))
		translate_ids(arena, &ids);
	/* The kernel may have told of a newer name already. */
	if (arena->nesting.library->choice->has_events)
		ids.name = known_name(arena->nesting.library->pipeline, ids.tid, name);
	pipeline_task(arena->nesting.library->pipeline, &ids);

	struct ring *ring = memory_zeroed(1, sizeof(*ring));

	*ring = (struct ring){
		.shared = shared,
		.cells = cells,
		.index = index,
		.shift = RT_RING_SHIFT,
		.fd = arena->fd,
		.file_offset = ring_file_offset(index),
		.pid = (pid_t)ids.pid,
		.tid = (pid_t)ids.tid,
		.position = RT_FIRST_POSITION,
		.trimmed_position = RT_FIRST_POSITION,
		.bound = LOAD(shared->bound),
		.nester = map_remove(&arena->early_nesters, ids.tid),
	};
	if (!ring->nester)
		ring->nester = create_nester(arena, ring->pid, ring->tid, LOAD(shared->fork_token));
	arena->by_index[index] = ring;
	ARRAY_PUSH(arena->rings, ring);
}

void arena_adopt_rings(struct arena *arena)
{
	const uint32_t used = LOAD(arena->control->rings_used);

	for (uint32_t i = 0; i < MIN(used, arena->ring_count); i++)
		if (!arena->by_index[i] && LOAD(arena->control->rings[i].state) == RT_RING_LIVE)
			adopt_ring(arena, i);
}

static void catch_up(void *context, uint64_t until_ns)
{
	struct arena *arena = context;

	arena_adopt_rings(arena);
	for (size_t i = 0; i < arena->rings.count; i++)
		if (ring_next_ns(arena->rings.items[i]) <= until_ns)
			ring_drain(arena->rings.items[i], until_ns, false);
}

static void renew_allowance(struct arena *arena)
{
	/* A daemon's first process has ended. */
	const pid_t pid = arena->rings.count ? arena->rings.items[arena->rings.count - 1]->pid
					     : arena->first_pid;

	allowance_update(&arena->allowance, pid, clock_now_ns());
	arena->control->first_bytes = allowance_first_bytes(&arena->allowance, arena->rings.count);
	allowance_grant(&arena->allowance, arena->rings.items, arena->rings.count);
}

int arena_create(int fd, pid_t pid, const struct nest_context *nesting, struct tick_clock *clock,
		 struct arena **out)
{
	/* The robust list's entry lies in a private page just before, out of the process's reach.
	 */
	uint8_t *pages =
		mmap(NULL, RT_LARGEST_PAGE_BYTES + RT_CONTROL_BYTES, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	struct stat file;

	if (pages == MAP_FAILED || fstat(fd, &file) < 0 ||
	    mmap(pages + RT_LARGEST_PAGE_BYTES, RT_CONTROL_BYTES, PROT_READ | PROT_WRITE,
		 MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED) {
		const int result = -errno;

		if (pages != MAP_FAILED)
			munmap(pages, RT_LARGEST_PAGE_BYTES + RT_CONTROL_BYTES);
		close(fd);
		return result;
	}

	struct arena *arena = *out = memory_zeroed(1, sizeof(*arena));

	arena->fd = fd;
	arena->inode = file.st_ino;
	arena->control = (void *)(pages + RT_LARGEST_PAGE_BYTES);
	arena->ring_count =
		(uint32_t)MIN((file.st_size - RT_CONTROL_BYTES) / RT_RING_BYTES, RT_RING_COUNT);
	arena->control->ring_count = arena->ring_count;
	arena->clock = clock;
	arena->first_pid = pid;
	arena->nesting = *nesting;
	arena->nesting.catch_up = catch_up;
	arena->nesting.context = arena;
	arena->nesting.answers = arena->control->answers;
	spans_open(&arena->nesting, arena->control->board, SPAN_BOARD_BYTES);
	renew_allowance(arena);
	if (!clock->is_tsc)
		arena->nesting.clock_offset_ns =
			clock_namespace_offset_ns(pid) - clock_namespace_offset_ns(0);
	return 0;
}

void **arena_robust_entry(const struct arena *arena)
{
	return (void **)arena->control - 1;
}

static void renew_grant(const struct arena *arena)
{
	if (__atomic_exchange_n(&arena->control->granted_bytes, 0, __ATOMIC_SEQ_CST) >
	    RT_GRANT_BYTES)
		ARRAY_EACH(ring, arena->rings)
			ring_wake_owner(*ring);
}

uint64_t arena_drain(struct arena *arena, uint64_t until_ns)
{
	uint64_t most = 0;
	size_t busy = 0;

	arena_adopt_rings(arena);
	for (size_t i = 0; i < arena->rings.count; i++) {
		struct ring *ring = arena->rings.items[i];

		ring->is_in_crowd = arena->rings.count > CROWD_RINGS;

		const uint64_t bytes = ring_drain(ring, until_ns, false);

		if (ring->is_in_crowd && (!bytes || ++busy > UNTRIMMED_RINGS))
			ring_trim(ring);
		most = MAX(most, bytes);
	}
	renew_grant(arena);
	renew_allowance(arena);
	return most;
}

static void release_ring(struct arena *arena, size_t at, uint64_t exec_ns)
{
	struct ring *ring = arena->rings.items[at];

	ring_drain(ring, UINT64_MAX, true);

	const uint64_t lost = __atomic_exchange_n(&ring->shared->lost_calls, 0, __ATOMIC_SEQ_CST);
	struct family *family = ring->nester->family;

	if (lost)
		nester_lose(ring->nester, lost, arena->clock->latest.ns, "the ring was full");
	if (exec_ns)
		nester_leave_all(ring->nester, exec_ns);
	destroy_nester(ring->nester);
	if (!family->nesters.count) {
		goroutine_calls_finish(family, exec_ns);
		family_free(map_remove(&arena->families, (uint64_t)ring->pid));
	}
	munmap(ring->cells, RT_RING_BYTES);
	ring_discard(ring, 0, RT_RING_BYTES);
	arena->by_index[ring->index] = NULL;
	arena->rings.items[at] = arena->rings.items[--arena->rings.count];
	ring->shared->serial = 0;
	futex_wake(&ring->shared->waiting);
	futex_wake(&ring->shared->mail);
	/* Release: the next owner finds the ring blank, and nothing more is written to it. */
	__atomic_store_n(&ring->shared->state, RT_RING_FREE, __ATOMIC_RELEASE);
	free(ring);
}

static void tell_ringless(const struct arena *arena)
{
	const uint64_t count =
		__atomic_exchange_n(&arena->control->ringless_calls, 0, __ATOMIC_SEQ_CST);
	const struct event loss = event_loss((uint32_t)arena->first_pid, arena->clock->latest.ns, 0,
					     count, "calls", "their thread could get no ring");

	if (count)
		pipeline_event(arena->nesting.library->pipeline, &loss);
	spans_tell_unplaced(&arena->nesting, (uint32_t)arena->first_pid,
			    "their thread could get no ring, or their name no room");
}

static void refresh_name(const struct arena *arena, const struct ring *ring)
{
	struct proc_task task;

	if (proc_task_read(ring->tid, &task) == 0 && task.pid == ring->pid)
		pipeline_task(
			arena->nesting.library->pipeline,
			&(struct task){ (uint32_t)ring->tid, (uint32_t)ring->pid, 0, task.name });
}

void arena_sweep(struct arena *arena, bool flush)
{
	struct nester *early;
	struct family *family;

	for (size_t i = arena->rings.count; i-- > 0;) {
		struct ring *ring = arena->rings.items[i];

		if (tgkill(ring->pid, ring->tid, 0) < 0 && errno != EPERM) {
			release_ring(arena, i, 0);
		} else if (flush && ring->was_active) {
			ring->was_active = false;
			refresh_name(arena, ring);
			nester_flush(ring->nester);
		}
	}
	for (size_t at = 0; flush && (early = map_next(&arena->early_nesters, &at));)
		nester_flush(early);
	for (size_t at = 0; flush && (family = map_next(&arena->families, &at));)
		goroutine_calls_flush(family);
	arena->rings_after_sweep = arena->rings.count;
	tell_ringless(arena);
}

bool arena_wants_sweep(const struct arena *arena)
{
	return arena->rings.count >
	       arena->rings_after_sweep + MAX(arena->rings_after_sweep / 8, arena->ring_count / 64);
}

void arena_end_process(struct arena *arena, pid_t pid, uint64_t time_ns)
{
	arena_adopt_rings(arena);
	for (size_t i = arena->rings.count; i-- > 0;)
		if (arena->rings.items[i]->pid == pid)
			release_ring(arena, i, time_ns);
}

bool arena_has_writers(const struct arena *arena)
{
	return flock(arena->fd, LOCK_EX | LOCK_NB) < 0;
}

bool arena_is_mapped_by(const struct arena *arena, pid_t pid)
{
	struct proc_maps maps = { 0 };
	const bool found =
		proc_maps_read(&maps, pid) == 0 && arena_find_runtime(&maps, arena->inode);

	proc_maps_free(&maps);
	return found;
}

void arena_list_processes(const struct arena *arena, struct pid_list *list)
{
	const size_t first = list->pids.count;

	if (!pid_list_holds(list, arena->first_pid))
		ARRAY_PUSH(list->pids, arena->first_pid);
	ARRAY_EACH(ring, arena->rings)
		if (!pid_list_holds(list, (*ring)->pid))
			ARRAY_PUSH(list->pids, (*ring)->pid);
	for (size_t i = first; i < list->pids.count; i++)
		proc_list_children(list->pids.items[i], list);
}

void arena_destroy(struct arena *arena)
{
	struct family *family;

	if (!arena)
		return;
	__atomic_store_n(&arena->control->owner, 0, __ATOMIC_SEQ_CST);
	tick_clock_update(arena->clock);
	arena_adopt_rings(arena);
	/* All at once first: a child's frames come from its parent's ring. */
	arena_drain(arena, UINT64_MAX - 1);
	while (arena->rings.count) {
		struct rt_ring *shared = arena->rings.items[arena->rings.count - 1]->shared;

		release_ring(arena, arena->rings.count - 1, 0);
		shared->state = RT_RING_CLAIMED;
	}
	tell_ringless(arena);
	for (size_t at = 0; (family = map_next(&arena->families, &at));)
		goroutine_calls_finish(family, 0);
	map_free(&arena->early_nesters, destroy_nester);
	map_free(&arena->families, family_free);
	map_free(&arena->nesting.forks, frames_free);
	munmap((uint8_t *)arena->control - RT_LARGEST_PAGE_BYTES,
	       RT_LARGEST_PAGE_BYTES + RT_CONTROL_BYTES);
	close(arena->fd);
	free(arena->rings.items);
	free(arena->nesting.placements.list.items);
	free(arena->nesting.sites.items);
	allowance_free(&arena->allowance);
	free(arena);
}

/*
 * Finds the calling thread's ring, and gives it one the first time.
 *
 * The runtime owns no TLS, so threads are looked up by their thread pointer. libc reuses that
 * pointer, and the clone hook therefore forgets the old owner. A child that keeps its parent's
 * pointer, as after vfork, is told from the parent by a gettid on every event.
 */
#include <linux/mman.h>
#include <linux/prctl.h>

#include "runtime.h"

enum {
	PROBE_LIMIT = 64,
	CLAIM_TRIES = 5
};

/* Odd, so never a thread pointer. */
static uint64_t key_of_tid(uint32_t tid)
{
	return (uint64_t)tid << 16 | 1;
}

static bool owns_ring(const struct rt_thread *thread)
{
	return thread->ring && thread->serial &&
	       thread->generation == (uint16_t)rt_state.settings.generation &&
	       LOAD(thread->ring->serial) == thread->serial;
}

static struct rt_thread *find(uint64_t key)
{
	for (uint32_t i = 0, home = thread_home(key); i < PROBE_LIMIT; i++) {
		struct rt_thread *thread = &rt_threads[(home + i) % RT_THREAD_COUNT];
		const uint64_t held = LOAD(thread->key);

		if (held == key)
			return thread;
		if (!held)
			break;
	}
	return NULL;
}

/*
 * Claims the key's own entry, or else one that is empty or whose thread has ended. No thread waits
 * for a claim: one that finds its entry claimed is losing it, and takes another.
 */
static struct rt_thread *claim(uint64_t key)
{
	struct rt_thread *own = find(key);

	if (own && SWAP_IF(own->is_claimed, 0, 1)) {
		if (LOAD(own->key) == key)
			return own;
		STORE(own->is_claimed, 0);
	}
	for (uint32_t i = 0, home = thread_home(key); i < PROBE_LIMIT; i++) {
		struct rt_thread *thread = &rt_threads[(home + i) % RT_THREAD_COUNT];

		if (owns_ring(thread) || !SWAP_IF(thread->is_claimed, 0, 1))
			continue;
		/* The swap acquires what the last holder released, so this look is exact. */
		if (!owns_ring(thread)) {
			thread->limit = 0;
			thread->sharing = SHARING_NONE;
			STORE(thread->key, key);
			return thread;
		}
		STORE(thread->is_claimed, 0);
	}
	return NULL;
}

/*
 * With no descriptor to map, a ring is reached by duplicating the arena's last mapped page at a
 * greater size. Mapping rings on demand keeps the process's size honest for RLIMIT_AS and mlockall.
 */
static uint64_t map_ring(uint32_t index)
{
	const uint64_t skipped = RT_LARGEST_PAGE_BYTES + (uint64_t)index * RT_RING_BYTES;
	const uint64_t old = rt_state.rings[index].address;

	if (old && rt_state.rings[index].generation == rt_state.settings.generation)
		return old;

	int64_t address = SYSCALL(mremap, (uint64_t)rt_control.last_page, 0,
				  skipped + RT_RING_BYTES, MREMAP_MAYMOVE);

	if (address < 0)
		return 0;
	SYSCALL(munmap, (uint64_t)address, skipped);
	address += (int64_t)skipped;
	if (old)
		address = SYSCALL(mremap, (uint64_t)address, RT_RING_BYTES, RT_RING_BYTES,
				  MREMAP_MAYMOVE | MREMAP_FIXED, old);
	if (address < 0)
		return 0;
	rt_state.rings[index].address = (uint64_t)address;
	rt_state.rings[index].generation = rt_state.settings.generation;
	return (uint64_t)address;
}

static struct rt_ring *claim_ring(void)
{
	for (uint32_t try = 0; try < CLAIM_TRIES && recorder_listens(); try++) {
		for (uint32_t i = 0; i < RT_RING_COUNT && i < rt_control.ring_count; i++) {
			struct rt_ring *ring = &rt_control.rings[i];

			/* Acquire: the recorder is done with a ring that it has freed. */
			if (LOAD(ring->state) != RT_RING_FREE ||
			    !SWAP_IF(ring->state, RT_RING_FREE, RT_RING_CLAIMED))
				continue;
			for (uint32_t used; (used = LOAD(rt_control.rings_used)) <= i;)
				(void)SWAP_IF(rt_control.rings_used, used, i + 1);
			return ring;
		}
		if (rt_state.settings.drop)
			break;
		recorder_wake();
		futex_nap(&rt_control.rings[0].state, RT_RING_LIVE, 1);
	}
	return NULL;
}

static bool give_ring(struct rt_thread *thread, bool is_child)
{
	struct rt_ring *ring = claim_ring();
	const uint64_t cells = ring ? map_ring((uint32_t)(ring - rt_control.rings)) : 0;
	const uint32_t first_bytes = LOAD(rt_control.first_bytes);

	if (!cells) {
		if (ring)
			STORE(ring->state, RT_RING_FREE);
		return false;
	}
	ring->pid = (uint32_t)SYSCALL(getpid, 0);
	ring->tid = thread->tid;
	ring->parent_pid = (uint32_t)SYSCALL(getppid, 0);
	ring->foreign = rt_state.settings.foreign;
	ring->fork_token =
		is_child ? rt_state.fork_tokens[thread_home(machine_thread_pointer())] : 0;
	ring->lost_calls = 0;
	ring->tail = RT_FIRST_POSITION;
	ring->bound = first_bytes ? RT_FIRST_POSITION + first_bytes : 0;
	ring->mail = RT_MAIL_IDLE;
	SYSCALL(prctl, PR_GET_NAME, (uint64_t)ring->name);
	thread->serial = ring->serial = ADD(rt_control.serials, 1) + 1;
	(void)SWAP_IF(rt_process.memory_id, 0, (uint64_t)ring->pid << 32 | thread->serial);
	ring->memory_id = rt_process.memory_id;
	ring->result_slot = 0;
	thread->generation = (uint16_t)rt_state.settings.generation;
	thread->head = RT_FIRST_POSITION;
	thread->cells = cells;
	thread->cpu = 0;
	thread->floor = 0;
	STORE(thread->ring, ring);
	/* Release: the recorder reads the header once it sees this. */
	STORE(ring->state, RT_RING_LIVE);
	if (ring->foreign)
		recorder_ask(thread, RT_REQUEST_IDENTIFY);
	else if (ring - rt_control.rings >= RT_RING_COUNT / 64)
		recorder_wake(); /* so that it frees the rings of threads that have ended */
	return true;
}

static struct rt_thread *enrol(uint64_t key, bool shares_pointer)
{
	const uint64_t mask = signals_block();
	struct rt_thread *thread = claim(key);
	bool is_ready = thread != NULL;

	if (thread && !owns_ring(thread)) {
		const uint32_t tid = (uint32_t)SYSCALL(gettid, 0);
		const bool is_child =
			shares_pointer || (tid == SYSCALL(getpid, 0) && !rt_process.known++);

		thread->limit = 0;
		thread->tid = tid;
		is_ready = give_ring(thread, is_child);
	}
	if (thread)
		STORE(thread->is_claimed, 0);
	signals_restore(mask);
	return is_ready ? thread : NULL;
}

static struct rt_thread *lookup(uint64_t key, bool shares_pointer)
{
	struct rt_thread *thread = find(key);

	return thread && owns_ring(thread) ? thread : enrol(key, shares_pointer);
}

/* The first thread keeps its ring when the program gives it a real thread pointer. */
static void adopt_early_ring(uint64_t pointer)
{
	struct rt_thread *early = find((uint64_t)rt_state.null_thread);

	if (!early || !owns_ring(early) || early->tid != SYSCALL(gettid, 0))
		return;

	const uint64_t mask = signals_block();
	struct rt_thread *thread = claim(pointer);

	if (thread) {
		early->key = pointer;
		machine_copy(thread, early, sizeof(*thread));
		early->key = key_of_tid(0);
		early->serial = 0;
	}
	signals_restore(mask);
}

struct rt_thread *thread_current(void)
{
	if (!recorder_listens())
		return NULL;

	const uint64_t pointer = machine_thread_pointer();
	struct rt_thread *thread = find(pointer);

	if (thread && thread->sharing != SHARING_NONE) {
		const uint32_t tid = (uint32_t)SYSCALL(gettid, 0);

		if (tid != thread->tid)
			return lookup(key_of_tid(tid), true);
		if (thread->sharing == SHARING_VFORK)
			thread->sharing = SHARING_NONE;
	}
	if (thread && owns_ring(thread))
		return thread;

	if (!thread)
		adopt_early_ring(pointer);
	return lookup(pointer, false);
}

void thread_forget(uint64_t pointer)
{
	struct rt_thread *thread = find(pointer);

	if (thread) {
		thread->limit = 0;
		thread->sharing = SHARING_NONE;
		thread->serial = 0;
	}
}

void thread_will_fork(struct rt_thread *thread, enum sharing sharing)
{
	const uint32_t token = ADD(rt_control.serials, 1) + 1;
	const bool told = ring_write(thread, RT_KIND_NOTE | RT_NOTE_FORK, token);

	rt_state.fork_tokens[thread_home(machine_thread_pointer())] = told ? token : 0;
	if (sharing > thread->sharing) {
		thread->sharing = (uint8_t)sharing;
		thread->limit = 0;
	}
}

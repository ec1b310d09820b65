/* Writing a cell when the hot path cannot: a new thread or call site, or a ring that is filling. */
#include <linux/time_types.h>

#include "runtime.h"

enum {
	/* The hot path stops this often, to wake the recorder if it is behind. */
	STRIDE_BYTES = RT_RING_BYTES / 8,
	/* Room that entries leave, so that a call whose entry was kept keeps its exit. */
	EXIT_ROOM_BYTES = RT_RING_BYTES / 16,
	/* Room for hooks that passed the check and were then interrupted by a signal. */
	SIGNAL_ROOM_BYTES = 256 * RT_CELL_BYTES,
	MONOTONIC = 1,
};

static uint64_t read_clock(void)
{
	int (*const vdso)(int, struct __kernel_timespec *) =
		(int (*)(int, struct __kernel_timespec *))rt_state.settings.vdso_clock;
	struct __kernel_timespec now;

	if (!vdso)
		return machine_ticks();
	vdso(MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static uint64_t backlog_of(const struct rt_thread *thread)
{
	return thread->head - LOAD(thread->ring->tail);
}

static bool make_room(const struct rt_thread *thread, uint64_t spare_bytes)
{
	struct rt_ring *ring = thread->ring;

	while (backlog_of(thread) >= RT_RING_BYTES - spare_bytes) {
		if (rt_state.settings.drop || !recorder_listens())
			return false;
		__atomic_store_n(&ring->waiting, 1, __ATOMIC_SEQ_CST);
		recorder_wake();
		if (backlog_of(thread) >= RT_RING_BYTES - spare_bytes)
			futex_nap(&ring->waiting, 1);
	}
	return true;
}

static void put_cell(struct rt_thread *thread, uint32_t tag, uint64_t slot)
{
	const uint64_t time = read_clock();
	const uint64_t position = machine_add(&thread->head, RT_CELL_BYTES);
	uint32_t *cell = (uint32_t *)(thread->cells + position % RT_RING_BYTES);

	cell[0] = (uint32_t)time;
	cell[1] = (uint32_t)(time >> 32 & 0xffff) | (uint32_t)slot << 16;
	cell[2] = (uint32_t)(slot >> 16);
	STORE(cell[3], tag | (uint32_t)(position >> RT_RING_SHIFT) << RT_LAP_SHIFT);
}

static void open_hot_path(struct rt_thread *thread)
{
	const uint64_t full = LOAD(thread->ring->tail) + RT_RING_BYTES - EXIT_ROOM_BYTES;
	const uint64_t stride = thread->head + STRIDE_BYTES;

	if (thread->head < thread->limit || rt_state.settings.vdso_clock ||
	    thread->sharing != SHARING_NONE || thread->ring->lost_calls)
		return;
	if (thread->limit && backlog_of(thread) >= STRIDE_BYTES)
		recorder_wake();
	thread->limit = stride < full ? stride : full;
}

bool ring_write(struct rt_thread *thread, uint32_t tag, uint64_t slot)
{
	const bool is_exit = (tag & RT_KIND_MASK) == RT_KIND_EXIT;

	if (!make_room(thread, is_exit ? SIGNAL_ROOM_BYTES : EXIT_ROOM_BYTES))
		return false;
	if (thread->ring->lost_calls)
		put_cell(thread, RT_KIND_NOTE | RT_NOTE_LOST,
			 __atomic_exchange_n(&thread->ring->lost_calls, 0, __ATOMIC_SEQ_CST));
	put_cell(thread, tag, slot);
	open_hot_path(thread);
	return true;
}

static void count_lost_call(struct rt_thread *thread)
{
	if (thread) {
		thread->limit = 0;
		if (machine_add(&thread->ring->lost_calls, 1) == 0)
			recorder_wake();
	} else if (recorder_listens()) {
		ADD(rt_control.ringless_calls, 1);
	}
}

static bool write_entry(struct rt_thread *thread, uint32_t tag, const uint64_t *slot)
{
	if (thread && *slot == rt_state.restorer && rt_state.restorer)
		ring_write(thread, RT_KIND_NOTE | RT_NOTE_SIGNAL, 0);
	if (thread && ring_write(thread, tag, (uint64_t)slot))
		return true;
	count_lost_call(thread);
	return false;
}

/* Returns the thunk to call the body through, or 0 to leave the return address alone. */
uint64_t rt_enter_slowly(uint32_t tag, uint64_t *slot)
{
	struct rt_thread *thread = thread_current();

	if (thunk_is_return(*slot)) {
		write_entry(thread, tag | RT_KIND_TAIL, slot);
		return 0;
	}

	const uint64_t thunk = thread ? thunk_for(thread, *slot) : 0;

	if (!thunk) {
		count_lost_call(thread);
		return 0;
	}
	return write_entry(thread, tag, slot) ? thunk : 0;
}

void rt_exit_slowly(uint32_t tag, const uint64_t *slot)
{
	struct rt_thread *thread = thread_current();

	if (thread)
		ring_write(thread, tag, (uint64_t)slot);
}

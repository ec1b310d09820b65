/* Writing a cell when the hot path cannot: a new thread or call site, or a ring that is filling. */
#include <linux/time_types.h>

#include "runtime.h"

enum {
	/* The hot path stops this often, to wake the recorder if it is behind. */
	STRIDE_BYTES = RT_RING_BYTES / 8,
	/* It grows from this, so that a quiet thread takes little of the grant. */
	FIRST_STRIDE_BYTES = 16 * 1024,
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

/* Acquire: the recorder has read the cells before the tail, so they may be written again. */
static uint64_t backlog_of(const struct rt_thread *thread)
{
	return thread->head - LOAD(thread->ring->tail);
}

static bool is_grant_spent(void)
{
	return !rt_state.settings.drop && LOAD(rt_control.granted_bytes) > RT_GRANT_BYTES;
}

static uint64_t bytes_to_bound(const struct rt_thread *thread)
{
	const uint64_t bound = LOAD(thread->ring->bound);

	return !bound ? UINT64_MAX : bound > thread->head ? bound - thread->head : 0;
}

static bool lacks_room(const struct rt_thread *thread, uint64_t spare_bytes)
{
	return backlog_of(thread) >= RT_RING_BYTES - spare_bytes ||
	       (spare_bytes == EXIT_ROOM_BYTES && (is_grant_spent() || !bytes_to_bound(thread)));
}

/* Thousands of threads that each woke every 20 ms would starve the recorder. */
static uint32_t naps_in_crowd(void)
{
	const uint32_t crowd = LOAD(rt_control.rings_used) / 64;

	return 1 + (crowd < 32 ? crowd : 32);
}

static bool make_room(const struct rt_thread *thread, uint64_t spare_bytes)
{
	struct rt_ring *ring = thread->ring;

	while (lacks_room(thread, spare_bytes)) {
		if (rt_state.settings.drop || !recorder_listens())
			return false;

		const uint64_t start = read_clock();

		/*
		 * Both sides exchange this word. If the recorder's exchange came first, the check
		 * below sees the room that it made. Otherwise it sees the 1, and wakes this thread.
		 */
		(void)__atomic_exchange_n(&ring->waiting, 1, __ATOMIC_SEQ_CST);
		recorder_wake();
		if (lacks_room(thread, spare_bytes))
			futex_nap(&ring->waiting, 1, naps_in_crowd());
		ADD(rt_control.waited, read_clock() - start);
	}
	return true;
}

static void put_cell(struct rt_thread *thread, uint32_t tag, uint64_t slot)
{
	cells_put_timed(cells_of(thread), tag, read_clock(), slot);
}

static void open_hot_path(struct rt_thread *thread)
{
	const uint64_t full = LOAD(thread->ring->tail) + RT_RING_BYTES - EXIT_ROOM_BYTES;
	const uint64_t grown = FIRST_STRIDE_BYTES + (thread->head - RT_FIRST_POSITION) / 8;
	uint64_t stride = grown < STRIDE_BYTES ? grown : STRIDE_BYTES;

	if (thread->head < thread->limit || rt_state.settings.vdso_clock ||
	    rt_state.settings.watches_cpu || rt_state.settings.watched_variables ||
	    thread->sharing != SHARING_NONE || thread->ring->lost_calls || is_grant_spent())
		return;

	/* It stops halfway to a bound, so that the recorder can move that in time. */
	const uint64_t left = bytes_to_bound(thread), near = left > RT_PAGE_BYTES ? left / 2 : left;

	if (thread->limit && left && (backlog_of(thread) >= STRIDE_BYTES || near < stride))
		recorder_wake();
	stride = near < stride ? near : stride;
	thread->limit = thread->head + stride < full ? thread->head + stride : full;
	if (thread->limit > thread->head)
		ADD(rt_control.granted_bytes, (uint32_t)(thread->limit - thread->head));
}

static void watch_cpu(struct rt_thread *thread)
{
	const uint16_t cpu = rt_state.settings.watches_cpu ? machine_cpu() + 1 : 0;

	if (cpu != thread->cpu)
		put_cell(thread, RT_KIND_NOTE | RT_NOTE_CPU, cpu - 1U);
	thread->cpu = cpu;
}

static __attribute__((noinline)) void watch_variables(struct rt_thread *thread)
{
	for (uint32_t i = 0; i < rt_state.settings.watched_variables && i < RT_VARIABLE_COUNT;
	     i++) {
		struct rt_variable *variable = &rt_state.variables[i];
		const uint64_t address = LOAD(variable->address), size = LOAD(variable->size);
		uint64_t value = 0;

		if (size > sizeof(value) || !size ||
		    copy_safely(thread, &value, address, size) != size)
			continue;

		const bool had_value = LOAD(variable->has_value);

		if (had_value && LOAD(variable->value) == value)
			continue;
		if (__atomic_exchange_n(&variable->value, value, __ATOMIC_SEQ_CST) != value &&
		    had_value) {
			cells_put_word(cells_of(thread), 0, value);
			put_cell(thread, RT_KIND_NOTE | RT_NOTE_VARIABLE, i);
		}
		STORE(variable->has_value, 1);
	}
}

void ring_put(struct rt_thread *thread, uint32_t tag, uint64_t slot)
{
	const uint32_t kind = tag & RT_KIND_MASK;

	if (thread->ring->lost_calls)
		put_cell(thread, RT_KIND_NOTE | RT_NOTE_LOST,
			 __atomic_exchange_n(&thread->ring->lost_calls, 0, __ATOMIC_SEQ_CST));
	if (rt_state.settings.watched_variables && kind != RT_KIND_NOTE)
		watch_variables(thread);
	if (kind == RT_KIND_EXIT)
		watch_cpu(thread);
	put_cell(thread, tag, slot);
	if (kind <= RT_KIND_LOOSE)
		watch_cpu(thread);
	open_hot_path(thread);
}

bool ring_has_room(struct rt_thread *thread)
{
	return thread && (thread->head < thread->limit || make_room(thread, EXIT_ROOM_BYTES));
}

bool ring_write(struct rt_thread *thread, uint32_t tag, uint64_t slot)
{
	const bool has_room = make_room(
		thread, (tag & RT_KIND_MASK) == RT_KIND_EXIT ? SIGNAL_ROOM_BYTES : EXIT_ROOM_BYTES);

	if (has_room)
		ring_put(thread, tag, slot);
	return has_room;
}

void ring_count_lost_call(struct rt_thread *thread)
{
	if (thread) {
		thread->limit = 0;
		if (machine_add(&thread->ring->lost_calls, 1) == 0)
			recorder_wake();
	} else if (recorder_listens()) {
		ADD(rt_control.ringless_calls, 1);
	}
}

void ring_put_entry(struct rt_thread *thread, uint32_t tag, const struct rt_frame *frame)
{
	const uint64_t *slot = machine_slot(frame);

	if (machine_return_address(frame) == rt_state.restorer && rt_state.restorer &&
	    (tag & RT_FUNCTION_MASK))
		ring_put(thread, RT_KIND_NOTE | RT_NOTE_SIGNAL, 0);
	thread->floor = (uint64_t)slot;
	ring_put(thread, tag, (uint64_t)slot);
}

void rt_enter_slowly(struct rt_frame *frame)
{
	struct rt_thread *thread = thread_current();

	const bool is_jump = !(machine_tag(frame) & RT_FUNCTION_MASK);

	if (ring_has_room(thread)) {
		if (is_jump && rt_state.settings.follows_heap)
			heap_put_jump(thread, frame);
		ring_put_entry(thread, machine_tag(frame), frame);
	} else if (!is_jump) {
		ring_count_lost_call(thread);
	}
}

/* The exits of calls that were dropped must not use up the room of those that were kept. */
bool ring_skips_exit(const struct rt_thread *thread, uint32_t tag, const uint64_t *slot)
{
	return !thread || (((tag & RT_EXIT_IF_OPEN) || thread->ring->lost_calls) &&
			   thread->floor - (uint64_t)slot - 1 < RT_NEAR_BYTES);
}

void ring_put_exit(struct rt_thread *thread, uint32_t tag, const uint64_t *slot)
{
	thread->floor = (uint64_t)(slot + 1);
	ring_write(thread, tag | (thread->ring->lost_calls ? RT_EXIT_UNSURE : 0), (uint64_t)slot);
}

void rt_exit_slowly(struct rt_frame *frame)
{
	struct rt_thread *thread = thread_current();
	const uint32_t tag = machine_tag(frame);

	if (!ring_skips_exit(thread, tag, machine_slot(frame))) {
		ring_put_exit(thread, tag, machine_slot(frame));
	} else if (thread && (tag & RT_EXIT_NUMBERED) && !thread->skips--) {
		thread->skips = RT_SKIPS_PER_CELL - 1;
		if (!thread->ring->lost_calls)
			ring_write(thread, tag | RT_EXIT_SKIPPED, 0);
	}
}

/* See struct span_host. A struct rt_thread starts like a struct span_writer. */
static enum span_outcome write_span(uint32_t tag, uint64_t value, const struct span_labels *labels,
				    uint32_t epoch, struct span_lane *lane)
{
	if (!tag || !recorder_listens())
		return recorder_listens() ? SPAN_DROPPED : SPAN_NOBODY_LISTENS;

	struct rt_thread *thread = thread_on_hot_path();

	if (!thread && !(thread = thread_current())) {
		ADD(((struct span_board *)rt_control.board)->unplaced, !(tag & SPAN_ENDS));
		return SPAN_DROPPED;
	}
	if (!make_room(thread, tag & SPAN_ENDS ? SIGNAL_ROOM_BYTES : EXIT_ROOM_BYTES)) {
		cells_count_lost_span(thread->ring, tag);
		return SPAN_DROPPED;
	}
	cells_open_lane(lane, (struct span_lane){
				      (struct span_writer *)thread, { 0 }, RT_RING_SHIFT, epoch });
	if (labels)
		cells_put_labels(cells_of(thread), labels);
	ring_put(thread, tag, value);
	return SPAN_WRITTEN;
}

void rt_write_span(struct rt_frame *frame)
{
	frame->result = write_span((uint32_t)machine_argument(frame, 0), machine_argument(frame, 1),
				   (const struct span_labels *)machine_argument(frame, 2),
				   (uint32_t)machine_argument(frame, 3),
				   (struct span_lane *)machine_argument(frame, 4));
}

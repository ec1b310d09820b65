/*
 * The slow paths for Go's code. A goroutine has only some hundred bytes to spare, so they run on
 * its thread's own stack, as Go does for the vDSO.
 *
 * A note tells which goroutine a thread's cells are of. One is due if the thread last wrote for
 * another, which its `floor` shows; or if another thread has written for this one since, which
 * the table of writers shows. The reader needs the second kind to keep a goroutine's cells in
 * order.
 */
#include "runtime.h"

#define FIELD(object, name) (*(const uint64_t *)((object) + rt_state.go.layout.name))

/* A new thread may have the address of one that has ended. */
static void name_thread(const struct rt_frame *frame)
{
	const uint64_t pointer = machine_pointer_for_go(FIELD(machine_goroutine(frame), thread),
							(uint64_t)rt_state.null_thread);

	if (!pointer)
		return;
	thread_forget(pointer);
	machine_set_thread_pointer(pointer);
}

static bool tell_goroutine(struct rt_thread *thread, uint64_t id)
{
	uint32_t *writer = &rt_state.go.writers[~id % RT_GO_WRITER_COUNT];

	if (thread->floor == ~id && *writer == (uint32_t)(uint64_t)thread)
		return true;
	if (!ring_write(thread, RT_KIND_NOTE | RT_NOTE_GOROUTINE, id))
		return false;
	thread->floor = ~id;
	*writer = (uint32_t)(uint64_t)thread;
	return true;
}

/* A thread's own stack has a goroutine with no id. It never moves, and its calls are the thread's.
 */
static void write_cell(struct rt_frame *frame)
{
	const uint64_t goroutine = machine_goroutine(frame), id = FIELD(goroutine, id),
		       top = id ? *(const uint64_t *)(goroutine + RT_GO_STACK_TOP) -
					     RT_SLOT_IS_OFFSET
				: 0;
	const uint32_t tag = machine_tag(frame);

	name_thread(frame);

	struct rt_thread *thread = thread_current();

	if (thread && !id)
		thread->floor = 0;
	if (!(thread && (!id || tell_goroutine(thread, id)) &&
	      ring_write(thread, tag, (uint64_t)machine_slot(frame) - top)) &&
	    (tag & RT_KIND_MASK) <= RT_KIND_LOOSE)
		ring_count_lost_call(thread);
}

static void before_syscall(struct rt_frame *frame)
{
	name_thread(frame);
	machine_set_skip(frame, process_before_syscall(frame));
}

static void run_with_room(void (*function)(struct rt_frame *), struct rt_frame *frame)
{
	const uint64_t goroutine = machine_goroutine(frame), thread = FIELD(goroutine, thread);

	if (goroutine == FIELD(thread, thread_current))
		machine_call_on_stack(FIELD(FIELD(thread, thread_own), stack_pointer), function,
				      frame);
	else
		function(frame);
}

void rt_go_slowly(struct rt_frame *frame)
{
	run_with_room(write_cell, frame);
}

void go_before_syscall(struct rt_frame *frame)
{
	run_with_room(before_syscall, frame);
}

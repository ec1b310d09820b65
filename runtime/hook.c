/* What each hook does. */
#include "runtime.h"

enum {
	LOADER_CONSISTENT = 0,
	LOADER_DELETING = 2
};

void rt_modules_changed(struct rt_frame *frame)
{
	const struct rt_thread *thread = thread_current();

	(void)frame;
	if (thread)
		recorder_ask(thread, RT_REQUEST_MODULES);
}

static void note(enum rt_note kind, uint64_t value)
{
	struct rt_thread *thread = thread_current();

	if (!thread || !ring_write(thread, RT_KIND_NOTE | kind, value))
		ring_count_lost_call(thread);
}

void rt_on_trigger(struct rt_frame *frame)
{
	note(RT_NOTE_TRIGGER, (uint32_t)machine_argument(frame, 0));
}

void rt_hook_run(struct rt_frame *frame)
{
	const int *loader_state = (const int *)rt_state.loader_state;

	switch ((enum rt_hook)frame->word) {
	case RT_HOOK_SYSCALL:
		machine_set_skip(frame, process_before_syscall(frame));
		break;
	case RT_HOOK_GO_SYSCALL:
		go_before_syscall(frame);
		break;
	case RT_HOOK_LOADER:
		if (loader_state && (*loader_state == LOADER_DELETING) != rt_state.unloads % 2)
			ADD(rt_state.unloads, 1);
		if (!loader_state || *loader_state == LOADER_CONSISTENT)
			rt_modules_changed(frame);
		break;
	case RT_HOOK_FIND_FDE:
		machine_set_skip(frame, unwind_find_fde(frame));
		break;
	case RT_HOOK_MODULES:
		machine_set_skip(frame, unwind_list_modules(frame));
		break;
	default:
		note(RT_NOTE_EVENT, frame->word - RT_HOOK_EVENT);
		break;
	}
}

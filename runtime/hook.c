/* What each hook does. */
#include "runtime.h"

enum {
	LOADER_CONSISTENT = 0
};

void rt_modules_changed(void)
{
	const struct rt_thread *thread = thread_current();

	if (thread)
		recorder_ask(thread, RT_REQUEST_MODULES);
}

static void note(enum rt_note kind, uint64_t value)
{
	struct rt_thread *thread = thread_current();

	if (!thread || !ring_write(thread, RT_KIND_NOTE | kind, value))
		ring_count_lost_call(thread);
}

void rt_on_trigger(int signal)
{
	note(RT_NOTE_TRIGGER, (uint64_t)signal);
}

void rt_hook_run(struct hook_frame *frame)
{
	const int *loader_state = (const int *)rt_state.loader_state;

	switch ((enum rt_hook)frame->hook) {
	case RT_HOOK_SYSCALL:
		process_before_syscall(frame);
		break;
	case RT_HOOK_LOADER:
		if (!loader_state || *loader_state == LOADER_CONSISTENT)
			rt_modules_changed();
		break;
	case RT_HOOK_FIND_FDE:
		unwind_find_fde(frame);
		break;
	case RT_HOOK_UNWIND:
		unwind_unhook(frame->stack);
		break;
	case RT_HOOK_REHOOK:
	case RT_HOOK_LAND:
		unwind_rehook(frame->stack, frame->hook == RT_HOOK_LAND);
		break;
	default:
		note(RT_NOTE_EVENT, frame->hook - RT_HOOK_EVENT);
		break;
	}
}

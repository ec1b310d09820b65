/* The kernel decides on a restart after the stop, from the registers, so they already tell all. */
#include "kernel/interrupted_call.h"

bool interrupted_call_may_be_lost(void)
{
	return false;
}

struct seen_call interrupted_call_look(pid_t tid)
{
	(void)tid;
	return (struct seen_call){ 0 };
}

void interrupted_call_recover(pid_t tid, const struct seen_call *seen, struct registers *registers)
{
	(void)tid;
	(void)seen;
	(void)registers;
}

bool interrupted_call_hides_result(const struct registers *registers)
{
	(void)registers;
	return false;
}

bool interrupted_call_needs_entry(pid_t tid, const struct registers *registers, bool was_borrowed)
{
	(void)tid;
	(void)registers;
	(void)was_borrowed;
	return false;
}

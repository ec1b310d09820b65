/* The kernel decides on a restart after the stop, from the registers, so they already tell all. */
#include "kernel/interrupted_call.h"

bool interrupted_call_may_be_felt(void)
{
	return false;
}

struct seen_call interrupted_call_look(pid_t tid)
{
	(void)tid;
	return (struct seen_call){ 0 };
}

void interrupted_call_recover(const struct remote *remote, pid_t tid, const struct seen_call *seen,
			      struct registers *registers)
{
	(void)remote;
	(void)tid;
	(void)seen;
	(void)registers;
}

bool interrupted_call_hides_result(const struct registers *registers)
{
	(void)registers;
	return false;
}

bool interrupted_call_release(pid_t tid, const struct registers *registers, bool was_borrowed,
			      bool *is_shared_signal_taken)
{
	(void)tid;
	(void)registers;
	(void)was_borrowed;
	(void)is_shared_signal_taken;
	return false;
}

#include "kernel/shadow_stack.h"

#include "base/file.h"
#include "kernel/proc.h"

bool shadow_stack_is_on(pid_t tid)
{
	SCOPED struct buffer text = { 0 };

	file_load(&text, "/proc/%d/status", tid);
	return strstr(buffer_string(&text), "\nx86_Thread_features:\tshstk");
}

bool shadow_stack_is_asked_for(pid_t pid)
{
	SCOPED struct buffer text = { 0 };
	const char *tunables = proc_tunables(pid, &text);

	return strstr(tunables, "SHSTK") && !strstr(tunables, "-SHSTK") &&
	       file_load(&text, "/proc/cpuinfo") == 0 &&
	       strstr(buffer_string(&text), " user_shstk");
}

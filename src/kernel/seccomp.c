#include "kernel/seccomp.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "kernel/proc.h"
#include "runtime/abi.h"
#include "runtime/sandbox.h"

bool seccomp_allows(pid_t tid, bool has_tracers_filter, uint64_t number, const uint64_t args[6])
{
	uint32_t data[16] = { (uint32_t)number, RT_AUDIT_ARCH };
	struct sock_filter filter[BPF_MAXINSNS];
	struct proc_task task, self;
	long length;

	if (proc_task_read(tid, &task) < 0)
		return false;
	if (task.seccomp_mode == SECCOMP_MODE_DISABLED)
		return true;
	memcpy(&data[4], args, 6 * sizeof(*args));
	for (long index = 0; (length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, filter)) >= 0;
	     index++) {
		const uint32_t action =
			sandbox_verdict(filter, (size_t)length, data) & SECCOMP_RET_ACTION_FULL;

		if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG)
			return false;
	}
	/* Only root can read a filter. In one container, both have the container's. */
	return errno == ENOENT ||
	       (task.seccomp_mode == SECCOMP_MODE_FILTER && proc_task_read(getpid(), &self) == 0 &&
		self.seccomp_filters + has_tracers_filter == task.seccomp_filters);
}

/* perf_event_open, which libc does not wrap. */
#pragma once

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Returns the descriptor or a negative errno. */
/* The flags say what the target is: a thread, or with PERF_FLAG_PID_CGROUP a cgroup's descriptor.
 */
static inline int perf_event_open_as(struct perf_event_attr attributes, int target, int cpu,
				     int group_fd, unsigned long flags)
{
	attributes.size = sizeof(attributes);

	const long fd = syscall(SYS_perf_event_open, &attributes, target, cpu, group_fd,
				flags | PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : (int)fd;
}

static inline int perf_event_open(struct perf_event_attr attributes, pid_t tid, int cpu,
				  int group_fd)
{
	return perf_event_open_as(attributes, tid, cpu, group_fd, 0);
}

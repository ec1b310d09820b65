/* perf_event_open, which libc does not wrap. */
#pragma once

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Returns the descriptor or a negative errno. */
static inline int perf_event_open(struct perf_event_attr attributes, pid_t tid, int cpu,
				  int group_fd)
{
	attributes.size = sizeof(attributes);

	const long fd =
		syscall(SYS_perf_event_open, &attributes, tid, cpu, group_fd, PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : (int)fd;
}

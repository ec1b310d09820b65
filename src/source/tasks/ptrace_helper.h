/*
 * The process that traces a program through ptrace. It is not weft itself because a syscall that a
 * seccomp filter stops fails if no tracer is there. So it outlives weft for as long as that
 * matters.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "source/tasks/config.h"

struct ptrace_helper_options {
	const struct tasks_config *config;
	pid_t child;
	int fd;
	bool has_filter, accrues_runtime;
};

/*
 * Writes an int, which is 0 or the errno of attaching. Then come the records, each after its size
 * in 8 bytes and padded to 8. A TASKS_LOSS is only a head, and tells of a task that was let go.
 */
_Noreturn void ptrace_helper_run(const struct ptrace_helper_options *options);

/* The ids of tasks, as the recorder sees them. Define `config`, with its pid_namespace, before
 * this. */
#pragma once

#include "ring.h"

#define PID_LEVEL_LIMIT 8

ROUTINE __u32 id_in_namespace(__u64 address)
{
	const struct pid *pid = (struct pid *)address;
	const char *numbers = (const char *)pid + bpf_core_field_offset(pid->numbers);
	__u32 level = config.pid_namespace ? BPF_CORE_READ(pid, level) : 0;

	for (__u32 i = 0; i < PID_LEVEL_LIMIT; i++) {
		BOUND(level);
		if (i > level)
			break;

		struct upid *upid =
			(struct upid *)(numbers + (__u64)i * bpf_core_type_size(struct upid));

		if (BPF_CORE_READ(upid, ns, ns.inum) == config.pid_namespace)
			return BPF_CORE_READ(upid, nr);
	}
	return 0;
}

/* The task's id as the recorder sees it, or 0 if it cannot. */
static __always_inline __u32 id_of(struct task_struct *task)
{
	return config.pid_namespace ? id_in_namespace((__u64)BPF_CORE_READ(task, thread_pid))
				    : (__u32)task->pid;
}

static __always_inline __u32 id_of_pid(const struct pid *pid)
{
	return config.pid_namespace ? id_in_namespace((__u64)pid)
				    : (__u32)BPF_CORE_READ(pid, numbers[0].nr);
}

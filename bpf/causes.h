/* What the kernel knows of why a task waits, beyond its syscall and its waker. */
#pragma once

#include "file_path.h"

#define STATE_UNINTERRUPTIBLE 2
#define STATE_KILLABLE 0x102
#define GROUP_LEVELS 6
#define LEAST_PAUSED_PAGES 8
#define LATELY_JIFFIES 256
#define JUST_NOW_JIFFIES 8
#define POLLED_LIMIT 1024

/* It grows at the end of each throttling of the task's cgroup, or of one above that. */
static __always_inline __u64 throttled_so_far_ns(const struct task_struct *task)
{
	const struct task_group *group = NULL;
	__u64 ns = 0;

	if (!bpf_core_field_exists(task->sched_task_group) ||
	    !bpf_core_field_exists(group->cfs_bandwidth.throttled_time))
		return 0;
	group = task->sched_task_group;
	for (int i = 0; i < GROUP_LEVELS && group && group->parent; i++, group = group->parent)
		ns += group->cfs_bandwidth.throttled_time;
	return ns;
}

static __always_inline int is_over_memory_high(const struct task_struct *task)
{
	const struct mem_cgroup *group = NULL;

	if (!bpf_core_field_exists(group->memory.high))
		return 0;
	bpf_probe_read_kernel(&group, sizeof(void *),
			      (const char *)BPF_CORE_READ(task, cgroups) +
				      bpf_core_field_offset(struct css_set, subsys) +
				      sizeof(void *) * bpf_core_enum_value(enum cgroup_subsys_id,
									   memory_cgrp_id));
	return (unsigned long)BPF_CORE_READ(group, memory.usage.counter) >
	       BPF_CORE_READ(group, memory.high);
}

/*
 * The kernel pauses a writer each time that it has dirtied its share of pages, which is at most 8
 * while the limit is exceeded. The pause resets the count, and another may follow at once.
 */
static __always_inline int is_due_to_pause(struct task_struct *task, __u32 was_paused)
{
	const __s64 jiffies = bpf_jiffies64() - task->dirty_paused_when;
	const __u32 number = REGS_SYSCALL((struct pt_regs *)bpf_task_pt_regs(task));

	if (config.plans[TASKS_ABI_64][slot_of(number)].sends ||
	    (task->nr_dirtied && task->nr_dirtied >= task->nr_dirtied_pause))
		return jiffies <= LATELY_JIFFIES;
	return (was_paused || task->nr_dirtied >= LEAST_PAUSED_PAGES) &&
	       jiffies <= JUST_NOW_JIFFIES;
}

/* Of the running task, which is going to sleep in this state. */
ROUTINE __u32 cause_of_sleep(__u32 state, __u32 last_cause)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const int is_for_io = BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait);

	if (task->reclaim_state)
		return CAUSE_RECLAIM;
	if (!is_for_io)
		return is_over_memory_high(task) ? CAUSE_RECLAIM : CAUSE_NONE;
	if (state == STATE_KILLABLE && is_due_to_pause(task, last_cause == CAUSE_WRITEBACK))
		return CAUSE_WRITEBACK;
	return (__s32)REGS_SYSCALL((struct pt_regs *)bpf_task_pt_regs(task)) < 0 ? CAUSE_MAJOR_FAULT
										 : CAUSE_NONE;
}

ROUTINE int tell_cause(__u32 tid, __u64 time_ns, __u32 cause, __u64 ns)
{
	struct tasks_cause record = { .cause = cause, .ns = ns };

	begin(&record.head, TASKS_CAUSE, tid, time_ns);
	return submit(&record, __builtin_offsetof(struct tasks_cause, file), TASKS_CAUSE);
}

/* A file that has a path is left to the syscall that uses it. */
ROUTINE int tell_ready(__u32 tid, __u64 time_ns, __u64 file)
{
	const struct dentry *dentry = BPF_CORE_READ((struct file *)file, f_path.dentry);
	struct tasks_cause record = { .cause = CAUSE_READY };

	if (!dentry || BPF_CORE_READ(dentry, d_parent) != dentry)
		return 0;
	begin(&record.head, TASKS_CAUSE, tid, time_ns);
	describe_pseudo_file(&record.file, dentry);
	return submit(&record, sizeof(record), TASKS_CAUSE);
}

/* The task has not yet taken what is ready off its epoll's list. Returns the file, or 0. */
static __always_inline __u64 first_ready_in_epoll(const struct task_struct *task, __u32 fd)
{
	const struct eventpoll *epoll = BPF_CORE_READ(file_in(task, fd), private_data);
	const struct epitem *item = NULL;

	if (!bpf_core_field_exists(epoll->rdllist) || !bpf_core_field_exists(item->ffd.file))
		return 0;

	const __u64 first = (__u64)BPF_CORE_READ(epoll, rdllist.next);

	item = (struct epitem *)(first - bpf_core_field_offset(item->rdllink));
	return !first || first == (__u64)epoll + bpf_core_field_offset(epoll->rdllist)
		       ? 0
		       : (__u64)BPF_CORE_READ(item, ffd.file);
}

/* Takes a task whose wait ends now. Each record's time is just inside that wait. */
static __always_inline void tell_causes(const struct tasks_state *state, struct task_struct *task,
					__u64 now_ns)
{
	const struct tasks_off_cpu *wait = &state->off_cpu;

	if (now_ns - wait->head.start_ns < SHORTEST_CAUSED_NS ||
	    (wait->head.flags & TASKS_UNSTARTED))
		return;

	const struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
	const __u64 throttled_ns = throttled_so_far_ns(task) - state->throttled_ns;

	if (wait->state && state->sleep_cause)
		tell_cause(wait->head.tid, now_ns - 1, state->sleep_cause, 0);
	if ((__s64)throttled_ns > 0)
		tell_cause(wait->head.tid, now_ns - 1, CAUSE_THROTTLED, throttled_ns);
	if (wait->state && now_ns - wait->head.start_ns >= SHORTEST_READY_NS &&
	    config.plans[TASKS_ABI_64][slot_of(REGS_SYSCALL(regs))].polls == POLLS_EPOLL &&
	    abi_of(task) == TASKS_ABI_64)
		tell_ready(wait->head.tid, now_ns - 1,
			   first_ready_in_epoll(task, REGS_SYSCALL_ARGUMENT(regs, 0)));
}

struct ready_search {
	__u64 first, second; /* the array of struct pollfd; or the sets for reading and writing */
	__u32 polls, fd;
};

static long find_ready(__u32 index, struct ready_search *search)
{
	__u64 one = 0, other = 0;

	bpf_probe_read_user(&one, sizeof(one), (__u64 *)search->first + index);
	if (search->polls == POLLS_LIST) {
		search->fd = one >> 48 ? (__u32)one : ~0U;
		return search->fd != ~0U;
	}
	bpf_probe_read_user(&other, sizeof(other), (__u64 *)search->second + index);
	one |= other;
	other = one & -one;
	/* Or a newer compiler would look the bit up in a table, and put that among the settings. */
	BOUND(other);
	search->fd = one ? 64 * index + __builtin_popcountll(other - 1) : ~0U;
	return one != 0;
}

/* Takes any syscall of the running task that has just ended. */
ROUTINE int tell_polled(const struct tasks_syscall *call, __u32 polls)
{
	if (!call || call->result <= 0 ||
	    call->head.end_ns - call->head.start_ns < SHORTEST_READY_NS)
		return 0;

	const int is_list = polls == POLLS_LIST;
	struct ready_search search = { is_list ? call->args[0] : call->args[1], call->args[2],
				       polls, ~0U };
	const __u32 count = is_list ? call->args[1] : (call->args[0] + 63) / 64;

	bpf_loop(count < POLLED_LIMIT ? count : POLLED_LIMIT, find_ready, &search, 0);
	return tell_ready(call->head.tid, call->head.end_ns - 1, (__u64)file_of(search.fd));
}

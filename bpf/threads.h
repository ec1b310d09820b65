/* The collector's modules that follow threads: their waits, and their time on the CPU. */
#pragma once

#include "holders.h"
#include "selection.h"

#define STATE_DEAD 0x80

/* These two go by the kernel's own ids, which a task keeps to its very end. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 65536);
	__type(key, __u32);
	__type(value, struct collect_wait);
} waits SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct collect_usage);
} usages SEC(".maps");

/* A new one is in a wait whose start is not known. */
static __always_inline struct collect_wait *wait_of(struct task_struct *task)
{
	const __u32 key = task->pid;
	struct collect_wait *wait = is_on(MODULE_SCHED) ? bpf_map_lookup_elem(&waits, &key) : NULL;
	const __u64 since_ns =
		wait || !key || (task->flags & PF_EXITING) ? 0 : selects(task, MODULE_SCHED);
	const __u32 tid = since_ns ? id_of(task) : 0;

	if (!tid)
		return wait;

	struct collect_wait blank = { .off_cpu.state = 1 };

	begin(&blank.off_cpu.head, TASKS_OFF_CPU, tid, since_ns);
	blank.off_cpu.head.flags = TASKS_UNSTARTED;
	if (!bpf_map_update_elem(&waits, &key, &blank, BPF_NOEXIST))
		tell_life(task, TASKS_NAME, tid, since_ns);
	/* Another CPU may have been first. */
	wait = bpf_map_lookup_elem(&waits, &key);
	if (!wait)
		count_lost(TASKS_OFF_CPU);
	return wait;
}

/* A task that was running when it was first taken has a wait of no length, which marks its run. */
static __always_inline struct collect_wait *wait_of_running(struct task_struct *task)
{
	struct collect_wait *wait = wait_of(task);

	if (wait)
		end_unseen_wait(&wait->off_cpu, sizeof(*wait), task);
	if (!wait || !wait->off_cpu.head.start_ns)
		return wait;

	const __u64 switch_ns = last_switch_ns();

	if (wait->off_cpu.head.start_ns < switch_ns)
		wait->off_cpu.head.start_ns = switch_ns;
	end_off_cpu(&wait->off_cpu, sizeof(wait->off_cpu), task, wait->off_cpu.head.start_ns);
	return wait;
}

static __always_inline struct collect_usage *usage_of(struct task_struct *task, __u64 running_ns)
{
	const __u32 key = task->pid;
	struct collect_usage *usage = is_on(MODULE_CPU) ? bpf_map_lookup_elem(&usages, &key) : NULL;

	if ((usage && !usage->has_ended) || !key || (task->flags & PF_EXITING) ||
	    !selects(task, MODULE_CPU))
		return usage;

	struct collect_usage blank = { task->se.sum_exec_runtime, .running_ns = running_ns,
				       .tid = id_of(task), .pid = id_of(task->group_leader) };

	copy_name(blank.name, task->comm);
	if (blank.tid && bpf_map_update_elem(&usages, &key, &blank, BPF_ANY))
		count_lost(TASKS_NAME);
	return bpf_map_lookup_elem(&usages, &key);
}

static __always_inline void stop_kernel_time(struct collect_usage *usage, __u64 now_ns)
{
	const __u64 since_ns = usage->in_kernel_ns;

	usage->in_kernel_ns = 0;
	if (since_ns)
		usage->kernel_ns += now_ns - since_ns;
}

static __always_inline void stop_running(struct collect_usage *usage,
					 const struct task_struct *task, __u64 now_ns)
{
	usage->running_ns = 0;
	usage->runtime_ns = task->se.sum_exec_runtime - usage->base_ns;
	stop_kernel_time(usage, now_ns);
}

SEC("tp_btf/sched_switch")
int on_usage_switch(const __u64 *args)
{
	struct task_struct *previous = (struct task_struct *)args[1];
	struct collect_usage *leaving = usage_of(previous, 0),
			     *arriving = usage_of((struct task_struct *)args[2], 0);
	__u64 now_ns = 0;

	if (leaving) {
		now_ns = bpf_ktime_get_ns();
		stop_running(leaving, previous, now_ns);
		leaving->has_ended = !(__u8)args[0] && (args[3] & STATE_DEAD);
	}
	if (arriving) {
		arriving->running_ns = now_ns = now_ns ? now_ns : bpf_ktime_get_ns();
		arriving->in_kernel_ns = arriving->is_in_syscall ? now_ns : 0;
	}
	return 0;
}

static __always_inline struct collect_usage *usage_of_running(void)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	const __u32 key = task->pid;
	struct collect_usage *usage = bpf_map_lookup_elem(&usages, &key);

	/* The kernel left out the switch to it. */
	if (usage && !usage->running_ns && !usage->has_ended) {
		usage->runtime_ns = task->se.sum_exec_runtime - usage->base_ns;
		usage->running_ns = bpf_ktime_get_ns();
	}
	return usage;
}

/*
 * The registers are those of the task's last entry from user mode. An interrupt or a fault puts -1
 * in the place of the syscall's number, and a thread of the kernel has no user address.
 */
SEC("perf_event")
int on_usage_sample(void *context)
{
	(void)context;

	const struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());
	struct collect_usage *usage = usage_of_running();

	if (usage) {
		usage->samples++;
		usage->kernel_samples += REGS_PC(regs) && (__s32)REGS_SYSCALL(regs) >= 0;
	}
	return 0;
}

SEC("tp_btf/sys_enter")
int on_usage_syscall_enter(const __u64 *args)
{
	(void)args;

	struct collect_usage *usage = usage_of_running();

	if (usage) {
		usage->is_in_syscall = 1;
		usage->in_kernel_ns = bpf_ktime_get_ns();
	}
	return 0;
}

SEC("tp_btf/sys_exit")
int on_usage_syscall_exit(const __u64 *args)
{
	(void)args;

	struct collect_usage *usage = usage_of_running();

	if (usage) {
		usage->is_in_syscall = 0;
		stop_kernel_time(usage, bpf_ktime_get_ns());
	}
	return 0;
}

SEC("tp_btf/sched_switch")
int on_wait_switch(__u64 *args)
{
	struct task_struct *previous = (struct task_struct *)args[1],
			   *next = (struct task_struct *)args[2];
	struct collect_wait *leaving = wait_of_running(previous), *arriving = wait_of(next);
	const __u32 previous_tid = id_of(previous);
	const __u64 now_ns = bpf_ktime_get_ns();

	note_run(previous, previous_tid, now_ns);
	if (leaving) {
		begin_off_cpu(&leaving->off_cpu, args, previous_tid, id_of(next), now_ns);
		leaving->frames[0] = 0;
		if (leaving->off_cpu.state)
			bpf_get_stack(args, leaving->frames, sizeof(leaving->frames), 0);
	}
	if (arriving && arriving->off_cpu.head.start_ns) {
		note_holder(&arriving->off_cpu, now_ns);
		end_off_cpu(&arriving->off_cpu, sizeof(*arriving), next, now_ns);
	}
	return 0;
}

SEC("tp_btf/sched_waking")
int on_wait_waking(const __u64 *args)
{
	struct collect_wait *wait = wait_of((struct task_struct *)args[0]);

	if (wait && wait->off_cpu.head.start_ns)
		note_waker(&wait->off_cpu, args, bpf_ktime_get_ns());
	return 0;
}

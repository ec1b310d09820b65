/*
 * The kernel side of the collector. Each module has its own header. This file follows forks, execs
 * and exits.
 */
#include "block.h"
#include "network.h"
#include "network_splices.h"
#include "sample_walker.h"
#include "threads.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

static __always_inline void tell_if_tracked(struct task_struct *task, __u8 kind, __u64 now_ns)
{
	const __u32 tid = id_of(task);

	if (tid && (selects(task, MODULE_TRACKER) || selects(task, MODULE_SCHED)))
		tell_life(task, kind, tid, now_ns);
}

SEC("tp_btf/sched_process_fork")
int on_fork(const __u64 *args)
{
	struct task_struct *child = (struct task_struct *)args[1];
	const struct collect_selection *selection = selection_of((struct task_struct *)args[0]);
	const __u64 now_ns = bpf_ktime_get_ns();

	if (selection)
		add_bits(child, selection->bits);
	tell_if_tracked(child, TASKS_FORK, now_ns);

	struct collect_wait *wait = wait_of(child);

	if (wait) {
		wait->off_cpu.head.start_ns = now_ns;
		wait->off_cpu.head.flags = 0;
		wait->off_cpu.state = STATE_NEW;
		note_waker(&wait->off_cpu, args, now_ns);
	}
	return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(const __u64 *args)
{
	struct task_struct *task = (struct task_struct *)args[0];
	const __u32 old_key = args[1], key = task->pid;
	const __u64 now_ns = bpf_ktime_get_ns();

	if (config.has_names)
		match_program(task, (struct linux_binprm *)args[2]);
	/* A thread that execs takes its leader's id, and starts afresh under it. */
	if (old_key != key) {
		struct collect_usage *old = bpf_map_lookup_elem(&usages, &old_key);

		bpf_map_delete_elem(&waits, &old_key);
		bpf_map_delete_elem(&usages, &key);
		if (old) {
			stop_running(old, task, now_ns);
			old->has_ended = 1;
		}
	}
	tell_if_tracked(task, TASKS_EXEC, now_ns);
	wait_of_running(task);

	struct collect_usage *usage = usage_of(task, now_ns);

	if (usage)
		copy_name(usage->name, task->comm);
	return 0;
}

SEC("tp_btf/task_rename")
int on_rename(const __u64 *args)
{
	struct task_struct *task = (struct task_struct *)args[0];
	const __u32 key = task->pid, tid = id_of(task);
	struct collect_usage *usage = bpf_map_lookup_elem(&usages, &key);
	struct tasks_life life;

	describe(&life, task, TASKS_NAME, tid, bpf_ktime_get_ns());
	bpf_probe_read_kernel_str(life.name, sizeof(life.name), (const char *)args[1]);
	if (config.has_names && tid == life.pid) {
		struct name name = { 0 };

		bpf_probe_read_kernel_str(name.text, TASKS_NAME_BYTES, life.name);

		const __u32 *bits = bpf_map_lookup_elem(&names, &name);

		add_bits(task, bits ? *bits : 0);
	}
	if (usage)
		__builtin_memcpy(usage->name, life.name, sizeof(life.name));
	if (tid && (selects(task, MODULE_TRACKER) || selects(task, MODULE_SCHED)))
		submit_life(&life);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int on_exit(const __u64 *args)
{
	struct task_struct *task = (struct task_struct *)args[0];
	const __u32 key = task->pid, pid = id_of(task->group_leader);
	struct collect_wait *wait = bpf_map_lookup_elem(&waits, &key);

	if (wait)
		end_unseen_wait(&wait->off_cpu, sizeof(*wait), task);
	tell_if_tracked(task, TASKS_EXIT, bpf_ktime_get_ns());
	bpf_map_delete_elem(&waits, &key);
	if (!task->signal->live.counter)
		bpf_map_delete_elem(&selected, &pid);
	return 0;
}

/* Returns whether perf is to write the sample. */
SEC("perf_event")
int on_sample(void *context)
{
	return keep_sample_if(context, selects(bpf_get_current_task_btf(), MODULE_PROFILER) != 0);
}

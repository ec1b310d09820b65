/*
 * The names of tasks, and the records of their forks, execs and exits. Define `config`,
 * with its pid_namespace, before this.
 */
#pragma once

#include "holders.h"
#include "ids.h"
#include "interrupts.h"

#define STATE_NEW 0x800

static __always_inline void describe(struct tasks_life *life, struct task_struct *task, __u8 kind,
				     __u32 tid, __u64 now_ns)
{
	*life = (struct tasks_life){
		.pid = id_of(task->group_leader),
		.parent_pid = id_of(task->real_parent->group_leader),
		.exit_code = task->exit_code,
	};
	begin(&life->head, kind, tid, now_ns);
	life->head.flags = TASKS_HIDDEN;
	copy_name(life->name, task->comm);
}

/* These are few, and name the tasks of later records. So they take any room that a loss leaves. */
static __always_inline void submit_life(struct tasks_life *life)
{
	if (bpf_ringbuf_output(&records, life, sizeof(*life), BPF_RB_NO_WAKEUP))
		count_lost(life->head.kind);
}

static __always_inline void tell_life(struct task_struct *task, __u8 kind, __u32 tid, __u64 now_ns)
{
	struct tasks_life life;

	describe(&life, task, kind, tid, now_ns);
	submit_life(&life);
}

/* Takes the arguments of the tracepoint. */
static __always_inline void note_waker(struct tasks_off_cpu *off_cpu, const __u64 *args,
				       __u64 now_ns)
{
	struct task_struct *waker = bpf_get_current_task_btf();

	off_cpu->woken_ns = now_ns;
	if (!is_own_doing(waker, args))
		return;
	off_cpu->waker_tid = id_of(waker);
	copy_name(off_cpu->waker_name, waker->comm);
}

static __always_inline void begin_off_cpu(struct tasks_off_cpu *off_cpu, const __u64 *switch_args,
					  __u32 tid, __u32 next_tid, __u64 now_ns)
{
	*off_cpu =
		(struct tasks_off_cpu){ .state = (__u8)switch_args[0] ? 0 : (__u32)switch_args[3],
					.next_tid = next_tid };
	begin(&off_cpu->head, TASKS_OFF_CPU, tid, now_ns);
	copy_name(off_cpu->next_name, ((struct task_struct *)switch_args[2])->comm);
}

/* More may follow the record, up to `size`. */
static __always_inline void end_off_cpu(struct tasks_off_cpu *off_cpu, __u64 size,
					const struct task_struct *task, __u64 now_ns)
{
	off_cpu->head.end_ns = now_ns;
	off_cpu->priority = task->prio;
	off_cpu->cpu_after = bpf_get_smp_processor_id();
	submit(off_cpu, size, TASKS_OFF_CPU);
	off_cpu->head.start_ns = 0;
}

/*
 * Takes the task that is running. Some kernels leave switches out, so its last wait may still be
 * open. That ends at the latest time when it is known not to have run. Call it before note_run().
 */
static __always_inline void end_unseen_wait(struct tasks_off_cpu *off_cpu, __u64 size,
					    const struct task_struct *task)
{
	if (!off_cpu->head.start_ns || (off_cpu->head.flags & TASKS_UNSTARTED))
		return;

	__u64 end_ns = last_switch_ns();

	if (end_ns < off_cpu->head.start_ns)
		end_ns = off_cpu->head.start_ns;
	if (end_ns < off_cpu->woken_ns)
		end_ns = off_cpu->woken_ns;
	end_off_cpu(off_cpu, size, task, end_ns);
}

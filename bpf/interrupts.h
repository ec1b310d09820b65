/*
 * Whether what the kernel does now is the running task's doing, or that of an interrupt which found
 * it running. The kernel's own count of that is out of reach without CONFIG_KALLSYMS_ALL.
 *
 * An interrupt of the kernel runs on a stack of its own, and one of a program leaves -1 in the
 * place of a syscall's number. That leaves the soft interrupts. One may run in a thread such as
 * ksoftirqd, and is not that thread's doing. But one that delivers what a task sends to its own
 * machine is the sender's, unless a timer or a device interrupts it in turn. The programs here tell
 * those apart.
 */
#pragma once

#include "ring.h"

#define NET_RX_SOFTIRQ 3

/* Tasks go by the kernel's own ids. 0 stands for none, since the idle task does nothing itself. */
struct interrupts {
	__u32 soft_host, handler_host; /* in which a soft interrupt runs; and a timer or a driver */
	__u32 sender;		       /* of the packets that wait for this CPU */
	__u32 vector;		       /* of the soft interrupt */
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct interrupts);
} interrupts SEC(".maps");

static __always_inline struct interrupts *interrupts_here(void)
{
	return bpf_map_lookup_elem(&interrupts, &(__u32){ 0 });
}

/* A tracepoint's arguments lie on the stack of the code that reached it. */
static __always_inline int is_on_own_stack(struct task_struct *task, const void *args)
{
	return args >= task->stack && args < (const void *)bpf_task_pt_regs(task);
}

/* A thread of the kernel has no user address. */
static __always_inline int has_entered_by_itself(struct task_struct *task)
{
	const struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);

	return !REGS_PC(regs) || (__s32)REGS_SYSCALL(regs) >= 0 || (task->flags & PF_EXITING);
}

/* Takes the running task, and the arguments of the tracepoint. */
static __always_inline int is_own_doing(struct task_struct *task, const void *args)
{
	const struct interrupts *here = interrupts_here();
	const __u32 pid = task->pid;

	if (!here || !pid || here->handler_host == pid || !has_entered_by_itself(task))
		return 0;
	/* The hooks on soft interrupts are off then too, and a thread of the kernel may be in one.
	 */
	if (control.is_unhooked)
		return !(task->flags & PF_KTHREAD) && is_on_own_stack(task, args);
	if (here->soft_host == pid)
		return here->vector == NET_RX_SOFTIRQ && here->sender == pid;
	return is_on_own_stack(task, args);
}

static __always_inline int note_handler(__u32 pid)
{
	struct interrupts *here = interrupts_here();

	if (here)
		here->handler_host = pid;
	return 0;
}

/* Programs are attached in this order, so no end is missed whose start was seen. */
SEC("tp_btf/hrtimer_expire_exit")
int on_interrupt_timer_end(const __u64 *args)
{
	(void)args;
	return note_handler(0);
}

SEC("tp_btf/hrtimer_expire_entry")
int on_interrupt_timer(const __u64 *args)
{
	(void)args;
	return note_handler(bpf_get_current_pid_tgid());
}

SEC("tp_btf/irq_handler_exit")
int on_interrupt_device_end(const __u64 *args)
{
	(void)args;
	return note_handler(0);
}

SEC("tp_btf/irq_handler_entry")
int on_interrupt_device(const __u64 *args)
{
	(void)args;
	return note_handler(bpf_get_current_pid_tgid());
}

SEC("tp_btf/softirq_exit")
int on_interrupt_soft_end(const __u64 *args)
{
	struct interrupts *here = interrupts_here();

	(void)args;
	if (here)
		here->soft_host = 0;
	return 0;
}

SEC("tp_btf/softirq_entry")
int on_interrupt_soft(const __u64 *args)
{
	struct interrupts *here = interrupts_here();

	if (here) {
		here->vector = args[0];
		here->soft_host = bpf_get_current_pid_tgid();
	}
	return 0;
}

SEC("tp_btf/softirq_raise")
int on_interrupt_soft_raise(const __u64 *args)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct interrupts *here = (__u32)args[0] == NET_RX_SOFTIRQ ? interrupts_here() : NULL;

	if (here)
		here->sender = is_own_doing(task, args) ? task->pid : 0;
	return 0;
}

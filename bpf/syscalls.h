/*
 * A syscall is one record, written when it ends. Only one that destroys its arguments, or that
 * blocks while someone watches, has another before that.
 */
#pragma once

#include "causes.h"
#include "drafts.h"
#include "file_path.h"
#include "filter.h"
#include "stack.h"
#include "sums.h"
#include "tally.h"
#include "targets.h"

/* A thread that execs takes its leader's id. This maps that id to its old one. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1024);
	__type(key, __u32);
	__type(value, __u32);
} execs SEC(".maps");

static __always_inline struct tasks_rule rule_of(__u32 abi, __u32 number)
{
	return read_rule(&config.rules[abi & 1][slot_of(number)]);
}

static __always_inline const volatile struct tasks_plan *plan_of(const struct tasks_syscall *call)
{
	return &config.plans[call->abi & 1][slot_of(call->number)];
}

static __always_inline void read_args(struct tasks_syscall *call, struct task_struct *task,
				      struct pt_regs *regs, __u32 number)
{
	call->number = number;
	call->abi = abi_of(task);
	call->room = call->has_room = 0;
	call->args[0] = REGS_SYSCALL_ARGUMENT(regs, 0);
	call->args[1] = REGS_SYSCALL_ARGUMENT(regs, 1);
	call->args[2] = REGS_SYSCALL_ARGUMENT(regs, 2);
	call->args[3] = REGS_SYSCALL_ARGUMENT(regs, 3);
	call->args[4] = REGS_SYSCALL_ARGUMENT(regs, 4);
	call->args[5] = REGS_SYSCALL_ARGUMENT(regs, 5);
	/* Keeps the compiler from merging the loads, which the verifier could not follow. */
	asm volatile("" : : : "memory");
	if (call->abi == TASKS_ABI_64)
		return;
	call->args[0] = REGS_SYSCALL_ARGUMENT_32(regs, 0);
	call->args[1] = REGS_SYSCALL_ARGUMENT_32(regs, 1);
	call->args[2] = REGS_SYSCALL_ARGUMENT_32(regs, 2);
	call->args[3] = REGS_SYSCALL_ARGUMENT_32(regs, 3);
	call->args[4] = REGS_SYSCALL_ARGUMENT_32(regs, 4);
	call->args[5] = REGS_SYSCALL_ARGUMENT_32(regs, 5);
}

ROUTINE int put_planned(struct tasks_draft *draft)
{
	if (draft)
		put_arguments(draft, plan_of(&draft->syscall));
	return 0;
}

static __always_inline struct tasks_draft *draft_syscall(const struct tasks_syscall *call,
							 __u32 user)
{
	struct tasks_draft *draft = draft_for(user, sizeof(*call));

	if (draft)
		draft->syscall = *call;
	return draft;
}

/* Whether it is known before the end of a syscall that it will be shown. */
static __always_inline int is_sure_to_show(struct tasks_rule rule)
{
	return config.tells_entries && rule.is_shown && !rule.first_test && !rule.switches_on &&
	       !rule.switches_off && !control.is_off;
}

static __always_inline int tell_entry(struct tasks_syscall *call, __u32 user)
{
	struct tasks_draft *draft = draft_syscall(call, user);

	if (!draft)
		return -1;
	draft->head.flags |= TASKS_UNDER_WAY;
	if (!is_sure_to_show(rule_of(call->abi, call->number)))
		draft->head.flags |= TASKS_HIDDEN;
	put_planned(draft);
	if (offer_draft(draft))
		return -1;
	call->head.flags |= TASKS_HAS_ENTRY;
	return 0;
}

/* Returns whether a syscall that has passed its filter needs a record. */
ROUTINE int settle(struct tasks_syscall *call)
{
	if (!call || !passes_switches(rule_of(call->abi, call->number), call->head.start_ns))
		return 0;

	const int is_timed = !(call->head.flags & (TASKS_UNSTARTED | TASKS_UNFINISHED));
	const __u64 ns = call->head.end_ns - call->head.start_ns;
	const __u32 error = call->result < 0 && call->result >= -ERRNO_LIMIT ? -call->result : 0;

	if (config.tallies && is_timed && tally(call->head.tid, call->number, call->abi, error, ns))
		call->head.flags |= TASKS_UNTALLIED;
	if (config.only_tallies ||
	    (config.hidden_endings & tasks_ending_of(call->head.flags, error)) ||
	    (config.shortest_ns && (!is_timed || ns < config.shortest_ns)))
		call->head.flags |= TASKS_HIDDEN;
	return (call->head.flags & (TASKS_HIDDEN | TASKS_UNTALLIED)) != TASKS_HIDDEN;
}

/* With no filter to feed, nothing is copied for a syscall that is not shown. */
static __always_inline void finish_syscall(void *context, struct tasks_syscall *call)
{
	const struct tasks_rule rule = rule_of(call->abi, call->number);
	const int has_filter = config.has_tests && rule.first_test;

	if (!has_filter && !settle(call))
		return;
	if (!has_filter && !config.stacks && !plan_of(call)->copies) {
		submit(call, sizeof(*call), TASKS_SYSCALL);
		return;
	}

	struct tasks_draft *draft = draft_syscall(call, FOR_EXIT);

	if (!draft)
		return;
	put_planned(draft);
	if (has_filter && (!passes_filter(draft, rule) || !settle(&draft->syscall)))
		return;
	if (!rule.skips_stack)
		put_stack(context, draft, config.kernel_syscall_stacks);
	submit_draft(draft);
}

SEC("tp_btf/sys_enter")
int on_sys_enter(const __u64 *args)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = (struct pt_regs *)args[0];
	const struct tasks_rule rule = rule_of(abi_of(task), args[1]);

	if (!rule.is_watched || control.is_unhooked)
		return 0;

	__u32 tid = id_of(task);
	struct tasks_state *state = state_of_running(tid);

	if (!state)
		return 0;

	struct tasks_syscall *call = &state->syscall;

	read_args(call, task, regs, args[1]);

	const volatile struct tasks_plan *plan = plan_of(call);

	if (plan->is_exec) {
		__u32 pid = id_of(task->group_leader);

		bpf_map_update_elem(&execs, &pid, &tid, BPF_ANY);
	} else if (state->phase == PHASE_LAUNCH) {
		return 0;
	}
	state->followed_ns = 0;
	state->phase = PHASE_IGNORED;
	if (REGS_MARK(regs) == config.hidden_mark ||
	    !(rule.is_shown || rule.switches_on || rule.switches_off))
		return 0;
	begin(&call->head, TASKS_SYSCALL, tid, bpf_ktime_get_ns());
	call->head.flags = state->restarts ? TASKS_UNSTARTED : 0;
	state->restarts = 0;
	if (!is_in_scope(rule.cgroup, call->head.start_ns))
		return 0;
	if (!control.first_ns && !control.is_off)
		control.first_ns = call->head.start_ns;
	state->phase = PHASE_INSIDE;
	if (config.sum_slots)
		state->entry_stamp =
			control.sums_syscalls && rule.may_be_summed && !call->head.flags
				? switch_stamp(task)
				: 0;
	note_room(NULL, call, plan);
	/* If this finds no room, the syscall goes without what only its entry knew. */
	if ((plan->copies_early || has_shared_place(call, plan)) && !config.only_tallies &&
	    !control.is_off)
		tell_entry(call, FOR_ENTER);
	return 0;
}

/* It was under way when the task was first followed, or seccomp answered it before its entry. */
static __always_inline int recover_entry(struct tasks_state *state, struct task_struct *task,
					 struct pt_regs *regs, __u32 tid, __u64 now_ns)
{
	const struct tasks_rule rule = rule_of(abi_of(task), REGS_SYSCALL(regs));

	if ((__s32)REGS_SYSCALL(regs) < 0 || REGS_MARK(regs) == config.hidden_mark ||
	    !rule.is_shown || !is_in_scope(rule.cgroup, now_ns))
		return 0;
	begin(&state->syscall.head, TASKS_SYSCALL, tid,
	      state->followed_ns ? state->followed_ns : now_ns);
	state->syscall.head.flags = state->followed_ns ? TASKS_UNSTARTED : 0;
	read_args(&state->syscall, task, regs, REGS_SYSCALL(regs));
	return 1;
}

SEC("tp_btf/sys_exit")
int on_sys_exit(__u64 *args)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = (struct pt_regs *)args[0];
	const __s32 number = REGS_SYSCALL(regs);
	const struct tasks_rule rule = rule_of(abi_of(task), number);

	if (rule.changes_paths)
		__sync_fetch_and_add(&control.path_changes, 1);
	/* rt_sigreturn leaves -1 there. */
	if ((number != -1 && !rule.is_watched) || control.is_unhooked)
		return 0;

	const __u32 tid = id_of(task);
	struct tasks_state *state = state_of_running(tid);

	if (!state || state->phase == PHASE_LAUNCH)
		return 0;

	const __u64 now_ns = bpf_ktime_get_ns();
	/* The end of one that was running when the hooks came off has been missed. */
	const int is_inside = state->phase == PHASE_INSIDE &&
			      (state->syscall.head.start_ns >= control.rehooked_ns ||
			       state->off_cpu.head.end_ns >= control.rehooked_ns);
	const int counts = is_inside || (state->phase == PHASE_OUTSIDE &&
					 recover_entry(state, task, regs, tid, now_ns));

	state->phase = PHASE_OUTSIDE;
	state->followed_ns = 0;
	state->syscall.head.end_ns = now_ns;
	state->syscall.result = (__s64)args[1];
	if (!counts || (is_inside && add_to_sum(state, task)))
		return 0;

	const __u32 polls = plan_of(&state->syscall)->polls;

	if (config.tells_causes && polls > POLLS_EPOLL)
		tell_polled(&state->syscall, polls);
	finish_syscall(args, &state->syscall);
	return 0;
}

/*
 * With no hooks on the syscalls, a syscall is seen only while it waits. This begins its record. It
 * is attached after on_sched_switch(), which has begun the wait.
 */
SEC("tp_btf/sched_switch")
int on_unhooked_wait(const __u64 *args)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);

	if (!control.is_unhooked || (__u8)args[0] || !(__u32)args[3])
		return 0;

	const __u32 tid = id_of(task);
	struct tasks_state *state = state_of(tid);

	if (!state || state->phase != PHASE_OUTSIDE || !REGS_ARE_INSIDE_SYSCALL(regs) ||
	    REGS_MARK(regs) == config.hidden_mark)
		return 0;
	read_args(&state->syscall, task, regs, REGS_SYSCALL(regs));
	begin(&state->syscall.head, TASKS_SYSCALL, tid, state->off_cpu.head.start_ns);
	state->syscall.head.flags = TASKS_UNSTARTED;
	state->phase = PHASE_INSIDE;
	state->entry_stamp = 0;
	state->waited_in = state->syscall.number + 1;
	if (plan_of(&state->syscall)->copies && !plan_of(&state->syscall)->polls)
		tell_entry(&state->syscall, FOR_SWITCH);
	return 0;
}

/* Takes a task that is on a CPU. Any syscall that it is known to be in ends with its last wait. */
static __always_inline void end_unhooked_syscall(struct tasks_state *state)
{
	struct tasks_syscall *call = &state->syscall;

	if (!control.is_unhooked || state->phase == PHASE_LAUNCH)
		return;
	if (state->phase == PHASE_INSIDE && state->off_cpu.head.end_ns >= call->head.start_ns) {
		call->head.end_ns = state->off_cpu.head.end_ns;
		call->head.flags |= TASKS_UNFINISHED;
		call->result = 0;
		submit(call, sizeof(*call), TASKS_SYSCALL);
	}
	state->phase = PHASE_OUTSIDE;
	state->followed_ns = 0;
}

/* It can no longer fail. Its old memory is gone, but the kernel has the path and the arguments. */
static __always_inline void finish_exec(struct tasks_syscall *call, struct task_struct *task,
					const struct linux_binprm *program)
{
	struct tasks_draft *draft = draft_syscall(call, FOR_EXEC);
	struct tasks_piece *piece = draft ? piece_open(draft) : NULL;
	const __u32 path = plan_of(call)->args[0].how == COPY_FILE;
	const __u64 start = task->mm->arg_start, end = task->mm->arg_end;

	if (!piece)
		return;

	const long size = bpf_probe_read_kernel_str(piece + 1, TASKS_TEXT_BYTES, program->filename);

	/* execveat's path has "/dev/fd/N/" before it. */
	if (size > 0 && !path)
		piece_close(draft, piece, path, PIECE_WHOLE, size - 1);
	piece = piece_open(draft);
	/* An interpreter has changed them. */
	if (piece && BPF_CORE_READ(program, interp) == BPF_CORE_READ(program, filename) &&
	    put_bytes(draft, path + 1, start, end - start, TASKS_TEXT_BYTES) == 0)
		piece->status = PIECE_BLOCK;
	if (passes_filter(draft, rule_of(call->abi, call->number)) && settle(&draft->syscall))
		submit_draft(draft);
}

/* The task is ending inside it. */
static __always_inline void abandon_syscall(struct tasks_syscall *call, __u64 now_ns)
{
	struct tasks_draft *draft = draft_syscall(call, FOR_LAST);

	if (!draft)
		return;
	draft->head.end_ns = now_ns;
	draft->head.flags |= TASKS_UNFINISHED;
	draft->syscall.result = 0;
	if (passes_filter(draft, rule_of(call->abi, call->number)) && settle(&draft->syscall))
		submit_draft(draft);
}

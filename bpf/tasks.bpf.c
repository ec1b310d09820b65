/*
 * The kernel side of the task source: what the followed tasks do, in one ring and so in one order.
 * The recorder loads only the programs that it needs, and the verifier drops what the settings
 * turn off.
 */
#include "disk_requests.h"
#include "holders.h"
#include "sample_walker.h"
#include "syscalls.h"
#include "transfers.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct tasks_rule);
} tracepoint_rules SEC(".maps");

#define STATE_TRACED 8
#define IS_INTERRUPTION(error)                                                                     \
	((error) == ERRNO_INTERRUPTED || ((error) >= ERRNO_RESTART && (error) <= ERRNO_LIMIT))

/* Returns the flags of a wait. If a hold cuts a syscall short, the task was waiting anyway. */
static __always_inline __u8 part_of_weft(struct task_struct *task, __u32 state)
{
	const struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
	const int is_in_syscall = (__s32)REGS_SYSCALL(regs) >= 0;

	if (is_in_syscall && REGS_MARK(regs) == config.hidden_mark)
		return TASKS_FOR_WEFT;
	if (!(state & STATE_TRACED) || id_of(task->parent) != config.recorder_tid)
		return 0;
	return REGS_SHOW_CUT_SYSCALL(regs) ? TASKS_HELD : TASKS_FOR_WEFT;
}

static __always_inline void leave_cpu(struct tasks_state *state, const __u64 *args, __u32 tid,
				      __u32 next_tid, __u64 now_ns)
{
	struct task_struct *task = (struct task_struct *)args[1];

	end_unhooked_syscall(state);
	begin_off_cpu(&state->off_cpu, args, tid, next_tid, now_ns);
	state->off_cpu.head.flags = part_of_weft(task, state->off_cpu.state);
	if (!config.tells_causes)
		return;
	state->throttled_ns = throttled_so_far_ns(task);
	if (state->off_cpu.state)
		state->sleep_cause =
			state->off_cpu.state & STATE_UNINTERRUPTIBLE
				? cause_of_sleep(state->off_cpu.state, state->sleep_cause)
				: CAUSE_NONE;
}

SEC("tp_btf/sched_switch")
int on_sched_switch(const __u64 *args)
{
	struct task_struct *next = (struct task_struct *)args[2];
	__u32 previous_tid = id_of((struct task_struct *)args[1]), next_tid = id_of(next);
	struct tasks_state *leaving = state_of(previous_tid);
	struct tasks_state *arriving = state_of(next_tid);
	const __u64 now_ns = bpf_ktime_get_ns();

	if (leaving)
		end_unseen_wait(&leaving->off_cpu, sizeof(leaving->off_cpu),
				(struct task_struct *)args[1]);
	note_run((struct task_struct *)args[1], previous_tid, now_ns);
	if (leaving)
		leave_cpu(leaving, args, previous_tid, next_tid, now_ns);
	if (!arriving || !arriving->off_cpu.head.start_ns)
		return 0;
	if (config.tells_causes)
		tell_causes(arriving, next, now_ns);
	note_holder(&arriving->off_cpu, now_ns);
	end_off_cpu(&arriving->off_cpu, sizeof(arriving->off_cpu), next, now_ns);
	end_unhooked_syscall(arriving);
	return 0;
}

/* Tells of a syscall that goes to sleep. */
SEC("tp_btf/sched_switch")
int on_blocking(const __u64 *args)
{
	if ((__u8)args[0] || !(__u32)args[3])
		return 0;

	__u32 tid = id_of((struct task_struct *)args[1]);
	struct tasks_state *state = state_of(tid);

	if (state && state->phase == PHASE_INSIDE &&
	    !(state->syscall.head.flags & TASKS_HAS_ENTRY) &&
	    is_sure_to_show(rule_of(state->syscall.abi, state->syscall.number)))
		tell_entry(&state->syscall, FOR_SWITCH);
	return 0;
}

SEC("tp_btf/sched_waking")
int on_sched_waking(const __u64 *args)
{
	__u32 tid = id_of((struct task_struct *)args[0]);
	struct tasks_state *state = state_of(tid);

	if (!state || !state->off_cpu.head.start_ns)
		return 0;
	note_waker(&state->off_cpu, args, bpf_ktime_get_ns());
	if (config.tells_causes)
		state->throttled_ns = throttled_so_far_ns((struct task_struct *)args[0]);
	return 0;
}

SEC("tp_btf/sched_stat_runtime")
int on_runtime(const __u64 *args)
{
	struct task_struct *task = (struct task_struct *)args[0];
	__u32 tid = id_of(task);

	if (task->pid == bpf_get_current_task_btf()->pid
		    ? is_running_followed(task, tid) && is_in_scope(0, bpf_ktime_get_ns())
		    : !config.has_cpus && state_of(tid))
		tally(tid, 0, TALLY_RUNTIME, 0, args[1]);
	return 0;
}

SEC("tp_btf/sched_process_fork")
int on_fork(const __u64 *args)
{
	struct task_struct *child = (struct task_struct *)args[1];
	__u32 parent_tid = id_of((struct task_struct *)args[0]);

	if (!config.follows_all && (!config.follows_children || !state_of(parent_tid)))
		return 0;

	const __u64 now_ns = bpf_ktime_get_ns();
	__u32 tid = id_of(child);

	if (!tid ||
	    (config.follows_all ? !belongs_to_machine(child, tid) : is_left_out(child, tid)) ||
	    add_state(tid, PHASE_IGNORED, 0))
		return 0;

	struct tasks_state *state = state_of(tid);

	if (state && config.tells_off_cpu) {
		begin(&state->off_cpu.head, TASKS_OFF_CPU, tid, now_ns);
		state->off_cpu.state = STATE_NEW;
		state->throttled_ns = config.tells_causes ? throttled_so_far_ns(child) : 0;
		note_waker(&state->off_cpu, args, now_ns);
	}
	tell_life(child, TASKS_FORK, tid, now_ns);
	return 0;
}

SEC("tp_btf/task_rename")
int on_rename(const __u64 *args)
{
	struct task_struct *task = (struct task_struct *)args[0];
	__u32 tid = id_of(task);
	struct tasks_life life;

	if (!state_of(tid))
		return 0;
	describe(&life, task, TASKS_NAME, tid, bpf_ktime_get_ns());
	bpf_probe_read_kernel_str(life.name, sizeof(life.name), (const char *)args[1]);
	submit_life(&life);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(const __u64 *args)
{
	struct task_struct *task = (struct task_struct *)args[0];
	__u32 tid = id_of(task);
	const __u32 *found = bpf_map_lookup_elem(&execs, &tid);
	__u32 old_tid = found ? *found : tid;
	struct tasks_state *state = state_of(old_tid);
	struct tasks_life life;

	bpf_map_delete_elem(&execs, &tid);
	if (!state)
		return 0;

	const __u64 now_ns = bpf_ktime_get_ns();

	/* Its arguments are gone, but its record needs none. */
	if (control.is_unhooked) {
		state->syscall = (struct tasks_syscall){
			.number = REGS_SYSCALL((struct pt_regs *)bpf_task_pt_regs(task)),
			.abi = abi_of(task)
		};
		begin(&state->syscall.head, TASKS_SYSCALL, old_tid, now_ns);
		state->syscall.head.flags = TASKS_UNSTARTED;
	}
	if (state->phase == PHASE_INSIDE || control.is_unhooked) {
		state->syscall.head.end_ns = now_ns;
		state->syscall.result = 0;
		finish_exec(&state->syscall, task, (struct linux_binprm *)args[2]);
	}
	state->phase = PHASE_IGNORED;
	if (old_tid != tid) {
		state->off_cpu.head.start_ns = 0;
		describe(&life, task, TASKS_EXIT, old_tid, now_ns);
		life.sum_serial = state->sum_serial;
		state->sum_serial = 0;
		submit_life(&life);
		put_state(tid, state);
		bpf_map_delete_elem(&followed, &old_tid);
	}
	describe(&life, task, TASKS_EXEC, tid, now_ns);
	submit_life(&life);
	return 0;
}

static __always_inline int shows_signals(__u64 now_ns)
{
	const struct tasks_rule rule = read_rule(&config.signals);

	return rule.is_shown && is_in_scope(rule.cgroup, now_ns) && passes_switches(rule, now_ns);
}

SEC("tp_btf/sched_process_exit")
int on_exit(const __u64 *args)
{
	struct task_struct *task = (struct task_struct *)args[0];
	__u32 tid = id_of(task);
	struct tasks_state *state = state_of(tid);
	struct tasks_life life;

	if (!state)
		return 0;

	const __u64 now_ns = bpf_ktime_get_ns();

	end_unseen_wait(&state->off_cpu, sizeof(state->off_cpu), task);
	end_unhooked_syscall(state);
	/* Another thread's exec is ending this one, and will take its id if it is the leader. */
	if (control.is_unhooked && task->signal->group_exec_task && task == task->group_leader)
		bpf_map_update_elem(&execs, &tid, &(__u32){ id_of(task->signal->group_exec_task) },
				    BPF_ANY);
	if (state->phase == PHASE_INSIDE)
		abandon_syscall(&state->syscall, now_ns);
	describe(&life, task, TASKS_EXIT, tid, now_ns);
	life.sum_serial = state->sum_serial;
	if (shows_signals(now_ns))
		life.head.flags = 0;
	submit_life(&life);
	bpf_map_delete_elem(&followed, &tid);
	return 0;
}

/* A signal that ends a process comes here as a SIGKILL with no details. The exit tells of that. */
SEC("tp_btf/signal_deliver")
int on_signal(const __u64 *args)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const __u32 tid = id_of(task);
	struct {
		__s32 number, error, code;
		__u64 detail[2];
	} info;

	if (!is_running_followed(task, tid) ||
	    bpf_probe_read_kernel(&info, sizeof(info), (const void *)args[1]))
		return 0;

	struct tasks_signal signal = { .number = args[0],
				       info.code,
				       { info.detail[0], info.detail[1] } };

	begin(&signal.head, TASKS_SIGNAL, tid, bpf_ktime_get_ns());
	if (shows_signals(signal.head.start_ns))
		submit(&signal, sizeof(signal), TASKS_SIGNAL);
	return 0;
}

/* Returns whether to keep a sample that a CPU's own timer took. */
SEC("perf_event")
int on_sample(void *context)
{
	return keep_sample_if(context, state_of(id_of(bpf_get_current_task_btf())) != NULL);
}

/* A task inherits a perf event with its program, but without its cookie. */
static __always_inline __u64 cookie_of_overflow(void *context, const struct perf_event *event)
{
	const struct perf_event *parent = BPF_CORE_READ(event, parent);

	return parent ? BPF_CORE_READ(parent, bpf_cookie) : bpf_get_attach_cookie(context);
}

/* The cookie is an enum tasks_overflow. */
SEC("perf_event")
int on_fault(struct fault_context *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct perf_event *event =
		BPF_CORE_READ((struct bpf_perf_event_data_kern *)context, event);
	const __u64 overflow = cookie_of_overflow(context, event);
	const int is_counter = overflow >= OVERFLOW_FIRST_COUNTER;
	__u64 counter = overflow - OVERFLOW_FIRST_COUNTER;

	BOUND(counter);

	const struct tasks_rule rule = read_rule(
		is_counter ? &config.counters[counter % TASKS_COUNTER_LIMIT] : &config.faults);
	const __u32 tid = id_of(task);
	const __u64 now_ns = bpf_ktime_get_ns();

	if (!is_running_followed(task, tid) || !is_in_scope(rule.cgroup, now_ns) ||
	    !passes_switches(rule, now_ns))
		return 0;

	struct tasks_draft *draft = draft_for(FOR_FAULT, sizeof(struct tasks_fault));

	if (!draft)
		return 0;
	begin(&draft->head, TASKS_FAULT, tid, now_ns);
	draft->fault.ip = context->pc;
	draft->fault.address = context->address;
	/* Keeps the compiler from merging the loads, which the verifier could not follow. */
	asm volatile("" : : : "memory");
	if (is_counter)
		draft->fault.period = context->period;
	draft->fault.overflow = overflow;
	draft->fault.is_throttled = is_counter && BPF_CORE_READ(event, hw.interrupts) == ~0ULL;
	if (!is_counter || !rule.skips_stack)
		put_stack(context, draft, 1);
	submit_draft(draft);
	return 0;
}

/* Returns 1, which leaves the event to any other listener. */
SEC("tracepoint")
int on_tracepoint(void *record)
{
	const union tasks_cookie cookie = { bpf_get_attach_cookie(record) };
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 tid = id_of(task), index = cookie.rule, place = 0;

	if (!is_running_followed(task, tid))
		return 1;

	const struct tasks_rule *rule = bpf_map_lookup_elem(&tracepoint_rules, &index);
	struct tasks_draft *draft = draft_for(FOR_TRACEPOINT, 0);
	const __u64 now_ns = bpf_ktime_get_ns();
	__u64 size = cookie.fixed_bytes;

	if (!rule || !draft || !is_in_scope(rule->cgroup, now_ns))
		return 1;
	if (cookie.last_dynamic &&
	    !bpf_probe_read_kernel(&place, sizeof(place), (char *)record + cookie.last_dynamic))
		size = (place & 0xffff) + (place >> 16) +
		       (cookie.is_relative ? cookie.last_dynamic + sizeof(place) : 0);
	BOUND(size);
	if (size > 2 * TASKS_TEXT_BYTES)
		size = 2 * TASKS_TEXT_BYTES;
	begin(&draft->head, TASKS_TRACEPOINT, tid, now_ns);
	draft->tracepoint.id = cookie.id;
	draft->tracepoint.size = size;
	draft->used = sizeof(draft->tracepoint) + size;
	bpf_probe_read_kernel(&draft->tracepoint + 1, size, record);
	/* The kernel has put a pointer over the record's first word: its id, flags and task. */
	*(__u64 *)(&draft->tracepoint + 1) = cookie.id | (__u64)tid << 32;
	if (!passes_filter(draft, *rule) || !passes_switches(*rule, now_ns))
		return 1;
	if (!rule->skips_stack)
		put_stack(record, draft, 1);
	submit_draft(draft);
	return 1;
}

/* Writes the record of a tracepoint that has six arguments, or a return value. Returns 0, so perf
 * writes none. */
SEC("kprobe")
int on_probe(struct pt_regs *regs)
{
	const union tasks_cookie cookie = { bpf_get_attach_cookie(regs) };
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 tid = id_of(task), index = cookie.rule;

	if (!is_running_followed(task, tid))
		return 0;

	const struct tasks_rule *rule = bpf_map_lookup_elem(&tracepoint_rules, &index);
	struct tasks_draft *draft =
		draft_for(FOR_PROBE, sizeof(struct tasks_tracepoint) + cookie.fixed_bytes);
	const __u64 now_ns = bpf_ktime_get_ns();

	if (!rule || !draft || !is_in_scope(rule->cgroup, now_ns))
		return 0;

	__u64 *words = (__u64 *)(&draft->tracepoint + 1);

	begin(&draft->head, TASKS_TRACEPOINT, tid, now_ns);
	draft->tracepoint.id = cookie.id;
	draft->tracepoint.size = cookie.fixed_bytes;
	words[0] = cookie.id | (__u64)tid << 32;
	words[1] = REGS_RESULT_OR_FIRST_ARGUMENT(regs, cookie.fixed_bytes == 2 * sizeof(__u64));
	words[2] = REGS_CALL_ARGUMENT(regs, 1);
	words[3] = REGS_CALL_ARGUMENT(regs, 2);
	words[4] = REGS_CALL_ARGUMENT(regs, 3);
	words[5] = REGS_CALL_ARGUMENT(regs, 4);
	words[6] = REGS_CALL_ARGUMENT(regs, 5);
	if (!passes_filter(draft, *rule) || !passes_switches(*rule, now_ns))
		return 0;
	if (!rule->skips_stack)
		put_stack(regs, draft, REGS_PC(regs) >> 63);
	submit_draft(draft);
	return 0;
}

/*
 * Syscalls and scheduling of the tasks in a map, and of the tasks that they start.
 *
 * Each syscall and each stay off the CPU is one record, written when it ends. Paths are read then
 * too, when the kernel has faulted their pages in. Nothing wakes the recorder: it polls.
 */
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "kernel_types.h"
#include "tasks.h"

#define PID_LEVEL_LIMIT 8
#define STATE_NEW 0x800

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile struct tasks_config config;

struct scratch {
	struct tasks_syscall syscall;
	char paths[(TASKS_PATH_LIMIT + 1) * TASKS_PATH_BYTES];
	struct tasks_state blank;
};

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} records SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 65536);
	__type(key, __u32);
	__type(value, struct tasks_state);
} followed SEC(".maps");

/* A thread that execs takes its leader's id. This maps that id to its old one. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1024);
	__type(key, __u32);
	__type(value, __u32);
} execs SEC(".maps");

/* One for each program that needs it, in case they nest. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 4);
	__type(key, __u32);
	__type(value, struct scratch);
} scratches SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, TASKS_KIND_COUNT);
	__type(key, __u32);
	__type(value, __u64);
} lost SEC(".maps");

/* The task's id as the recorder sees it, or 0 if it cannot. */
static __always_inline __u32 id_of(struct task_struct *task)
{
	if (!config.pid_namespace)
		return task->pid;

	struct pid *pid = task->thread_pid;
	const char *numbers = (const char *)pid + bpf_core_field_offset(pid->numbers);
	const __u32 level = pid->level;

	for (__u32 i = 0; i < PID_LEVEL_LIMIT && i <= level; i++) {
		struct upid *upid =
			(struct upid *)(numbers + (__u64)i * bpf_core_type_size(struct upid));

		if (BPF_CORE_READ(upid, ns, ns.inum) == config.pid_namespace)
			return BPF_CORE_READ(upid, nr);
	}
	return 0;
}

static __always_inline void count_lost(__u32 kind)
{
	__u64 *count = bpf_map_lookup_elem(&lost, &kind);

	if (count)
		__sync_fetch_and_add(count, 1);
}

static __always_inline void submit(void *record, __u64 size, __u32 kind)
{
	if (bpf_ringbuf_output(&records, record, size, BPF_RB_NO_WAKEUP))
		count_lost(kind);
}

static __always_inline void begin(struct tasks_head *head, __u8 kind, __u32 tid, __u64 now_ns)
{
	*head = (struct tasks_head){
		.start_ns = now_ns, .tid = tid, .cpu = bpf_get_smp_processor_id(), .kind = kind
	};
}

static __always_inline void read_args(struct tasks_syscall *call, struct task_struct *task,
				      struct pt_regs *regs)
{
	call->abi = task->thread_info.status & TS_COMPAT ? TASKS_ABI_32 : TASKS_ABI_64;
	call->args[0] = regs->di;
	call->args[1] = regs->si;
	call->args[2] = regs->dx;
	call->args[3] = regs->r10;
	call->args[4] = regs->r8;
	call->args[5] = regs->r9;
	/* Keeps the compiler from merging the loads, which the verifier could not follow. */
	asm volatile("" : : : "memory");
	if (call->abi == TASKS_ABI_64)
		return;
	call->args[0] = (__u32)regs->bx;
	call->args[1] = (__u32)regs->cx;
	call->args[2] = (__u32)regs->dx;
	call->args[3] = (__u32)regs->si;
	call->args[4] = (__u32)regs->di;
	call->args[5] = (__u32)regs->bp;
}

static __always_inline __u8 look_up(const volatile __u8 table[TASKS_ABI_COUNT][TASKS_SYSCALL_LIMIT],
				    const struct tasks_syscall *call)
{
	__u64 number = call->number;

	barrier_var(number);
	return number < TASKS_SYSCALL_LIMIT ? table[call->abi & 1][number] : 0;
}

/* `kernel_path` stands for the path argument of an exec, whose memory is gone. */
static __always_inline void finish_syscall(struct tasks_syscall *call, __u32 scratch_index,
					   const char *kernel_path)
{
	const __u8 path_args = look_up(config.path_args, call);
	struct scratch *scratch =
		path_args ? bpf_map_lookup_elem(&scratches, &scratch_index) : NULL;
	__u64 used = 0;

	if (!scratch) {
		submit(call, sizeof(*call), TASKS_SYSCALL);
		call->head.start_ns = 0;
		return;
	}
	scratch->syscall = *call;
	call->head.start_ns = 0;
#pragma unroll
	for (int i = 0; i < 6; i++) {
		barrier_var(used);
		if (!(path_args >> i & 1) || used >= (__u64)TASKS_PATH_LIMIT * TASKS_PATH_BYTES)
			continue;

		char *text = scratch->paths + used;
		const long size =
			kernel_path
				? bpf_probe_read_kernel_str(text + 1, TASKS_PATH_BYTES, kernel_path)
				: bpf_probe_read_user_str(text + 1, TASKS_PATH_BYTES,
							  (void *)scratch->syscall.args[i]);

		*text = size > 0 ? '"' : 0;
		used += size > 0 ? size + 1 : 1;
	}
	barrier_var(used);
	if (used <= sizeof(scratch->paths))
		submit(scratch, sizeof(scratch->syscall) + used, TASKS_SYSCALL);
}

SEC("tp_btf/sys_enter")
int on_sys_enter(const __u64 *args)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = (struct pt_regs *)args[0];
	__u32 tid = id_of(task);
	struct tasks_state *state = bpf_map_lookup_elem(&followed, &tid);

	if (!state)
		return 0;
	state->followed_ns = 0;
	if (regs->r12 == config.hidden_mark || config.skips_syscalls)
		return 0;
	read_args(&state->syscall, task, regs);
	state->syscall.number = (__u32)args[1];
	if (look_up(config.is_exec, &state->syscall)) {
		__u32 pid = id_of(task->group_leader);

		bpf_map_update_elem(&execs, &pid, &tid, BPF_ANY);
	}
	begin(&state->syscall.head, TASKS_SYSCALL, tid, bpf_ktime_get_ns());
	state->syscall.head.flags = state->restarts ? TASKS_UNSTARTED : 0;
	state->restarts = 0;
	return 0;
}

SEC("tp_btf/sys_exit")
int on_sys_exit(const __u64 *args)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = (struct pt_regs *)args[0];
	__u32 tid = id_of(task);
	struct tasks_state *state = bpf_map_lookup_elem(&followed, &tid);

	if (!state)
		return 0;
	if (state->followed_ns) {
		begin(&state->syscall.head, TASKS_SYSCALL, tid, state->followed_ns);
		read_args(&state->syscall, task, regs);
		state->syscall.head.flags = TASKS_UNSTARTED;
		state->syscall.number = (__u32)regs->orig_ax;
		state->followed_ns = 0;
	}
	if (!state->syscall.head.start_ns)
		return 0;
	state->syscall.head.end_ns = bpf_ktime_get_ns();
	state->syscall.result = (__s64)args[1];
	finish_syscall(&state->syscall, 0, NULL);
	return 0;
}

static __always_inline void copy_name(char *name, struct task_struct *task)
{
	bpf_probe_read_kernel(name, TASKS_NAME_BYTES, task->comm);
}

SEC("tp_btf/sched_switch")
int on_sched_switch(const __u64 *args)
{
	struct task_struct *next = (struct task_struct *)args[2];
	__u32 previous_tid = id_of((struct task_struct *)args[1]), next_tid = id_of(next);
	struct tasks_state *leaving = bpf_map_lookup_elem(&followed, &previous_tid);
	struct tasks_state *arriving = bpf_map_lookup_elem(&followed, &next_tid);
	__u64 now_ns = 0;

	if (leaving) {
		now_ns = bpf_ktime_get_ns();
		leaving->off_cpu =
			(struct tasks_off_cpu){ .state = (__u8)args[0] ? 0 : (__u32)args[3],
						.next_tid = next_tid };
		begin(&leaving->off_cpu.head, TASKS_OFF_CPU, previous_tid, now_ns);
		copy_name(leaving->off_cpu.next_name, next);
	}
	if (arriving && arriving->off_cpu.head.start_ns) {
		arriving->off_cpu.head.end_ns = now_ns ? now_ns : bpf_ktime_get_ns();
		arriving->off_cpu.priority = next->prio;
		arriving->off_cpu.cpu_after = bpf_get_smp_processor_id();
		submit(&arriving->off_cpu, sizeof(arriving->off_cpu), TASKS_OFF_CPU);
		arriving->off_cpu.head.start_ns = 0;
	}
	return 0;
}

static __always_inline void note_waker(struct tasks_off_cpu *off_cpu, __u64 now_ns)
{
	struct task_struct *waker = bpf_get_current_task_btf();

	off_cpu->woken_ns = now_ns;
	off_cpu->waker_tid = id_of(waker);
	copy_name(off_cpu->waker_name, waker);
}

SEC("tp_btf/sched_waking")
int on_sched_waking(const __u64 *args)
{
	__u32 tid = id_of((struct task_struct *)args[0]);
	struct tasks_state *state = bpf_map_lookup_elem(&followed, &tid);

	if (state && state->off_cpu.head.start_ns)
		note_waker(&state->off_cpu, bpf_ktime_get_ns());
	return 0;
}

static __always_inline void tell_life(struct task_struct *task, __u8 kind, __u32 tid, __u64 now_ns)
{
	struct tasks_life life = {
		.pid = id_of(task->group_leader),
		.parent_pid = id_of(task->real_parent->group_leader),
		.exit_code = task->exit_code,
	};

	begin(&life.head, kind, tid, now_ns);
	copy_name(life.name, task);
	submit(&life, sizeof(life), kind);
}

SEC("tp_btf/sched_process_fork")
int on_fork(const __u64 *args)
{
	struct task_struct *child = (struct task_struct *)args[1];
	__u32 parent_tid = id_of((struct task_struct *)args[0]), index = 0;

	if (!bpf_map_lookup_elem(&followed, &parent_tid))
		return 0;

	struct scratch *scratch = bpf_map_lookup_elem(&scratches, &index);
	const __u64 now_ns = bpf_ktime_get_ns();
	__u32 tid = id_of(child);

	if (!scratch || !tid)
		return 0;
	bpf_map_update_elem(&followed, &tid, &scratch->blank, BPF_ANY);

	struct tasks_state *state = bpf_map_lookup_elem(&followed, &tid);

	if (!state) {
		count_lost(TASKS_FORK);
		return 0;
	}
	begin(&state->off_cpu.head, TASKS_OFF_CPU, tid, now_ns);
	state->off_cpu.state = STATE_NEW;
	note_waker(&state->off_cpu, now_ns);
	tell_life(child, TASKS_FORK, tid, now_ns);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(const __u64 *args)
{
	struct task_struct *task = (struct task_struct *)args[0];
	struct linux_binprm *program = (struct linux_binprm *)args[2];
	__u32 tid = id_of(task);
	const __u32 *found = bpf_map_lookup_elem(&execs, &tid);
	__u32 old_tid = found ? *found : tid;
	struct tasks_state *state = bpf_map_lookup_elem(&followed, &old_tid);

	bpf_map_delete_elem(&execs, &tid);
	if (!state)
		return 0;

	const __u64 now_ns = bpf_ktime_get_ns();

	/* It can no longer fail, and this is the last moment at which its path is known. */
	if (state->syscall.head.start_ns) {
		state->syscall.head.end_ns = now_ns;
		state->syscall.result = 0;
		finish_syscall(&state->syscall, 1, program->filename);
	}
	if (old_tid != tid) {
		state->off_cpu.head.start_ns = 0;
		tell_life(task, TASKS_EXIT, old_tid, now_ns);
		bpf_map_update_elem(&followed, &tid, state, BPF_ANY);
		bpf_map_delete_elem(&followed, &old_tid);
	}
	tell_life(task, TASKS_EXEC, tid, now_ns);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int on_exit(const __u64 *args)
{
	struct task_struct *task = (struct task_struct *)args[0];
	__u32 tid = id_of(task);
	struct tasks_state *state = bpf_map_lookup_elem(&followed, &tid);

	if (!state)
		return 0;

	const __u64 now_ns = bpf_ktime_get_ns();

	if (state->syscall.head.start_ns) {
		state->syscall.head.end_ns = now_ns;
		state->syscall.head.flags |= TASKS_UNFINISHED;
		finish_syscall(&state->syscall, 2, NULL);
	}
	tell_life(task, TASKS_EXIT, tid, now_ns);
	bpf_map_delete_elem(&followed, &tid);
	return 0;
}

/* Returns 1, which leaves the event to any other listener. */
SEC("tracepoint")
int on_tracepoint(void *record)
{
	const union tasks_cookie cookie = { bpf_get_attach_cookie(record) };
	__u32 tid = id_of(bpf_get_current_task_btf()), index = 3, place = 0;
	struct scratch *scratch = bpf_map_lookup_elem(&followed, &tid)
					  ? bpf_map_lookup_elem(&scratches, &index)
					  : NULL;

	if (!scratch)
		return 1;

	struct tasks_head *head = &scratch->syscall.head;
	__u64 size = cookie.fixed_bytes;

	if (cookie.last_dynamic &&
	    !bpf_probe_read_kernel(&place, sizeof(place), (char *)record + cookie.last_dynamic))
		size = (place & 0xffff) + (place >> 16) +
		       (cookie.is_relative ? cookie.last_dynamic + sizeof(place) : 0);
	barrier_var(size);
	if (size > 2 * TASKS_PATH_BYTES)
		size = 2 * TASKS_PATH_BYTES;
	begin(head, TASKS_TRACEPOINT, tid, bpf_ktime_get_ns());
	bpf_probe_read_kernel(head + 1, size, record);
	/* The kernel has put a pointer over the record's first word. */
	*(__u64 *)(head + 1) = cookie.id;
	submit(head, sizeof(*head) + size, TASKS_TRACEPOINT);
	return 1;
}

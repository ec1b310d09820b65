/*
 * Walks the frames of one LANGUAGE of src/language. The recorder loads each language's build of
 * this only once it has met such a runtime, and they share their maps. Each record precedes that of
 * the event which it belongs to.
 */
#include "walks.h"

const volatile struct walk_config config;

#include "descriptors.h"
#include "ids.h"
#include "sample_walker.h"
#include "socket_sides.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define JOINED(first, second) first##second
#define JOIN(first, second) JOINED(first, second)

/* A waker's stack is not worth a walk after a shorter wait. */
#define SHORTEST_WOKEN_NS 1000000

/* One walk may interrupt another of a later kind. */
enum {
	FOR_SAMPLES,
	FOR_SCHEDULER,
	FOR_SYSCALLS,
	FOR_GOROUTINES,
	WALK_USERS
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, WALK_USERS);
	__type(key, __u32);
	__type(value, struct walk);
} walks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, WALK_PROCESS_LIMIT);
	__type(key, struct walked_process_key);
	__type(value, struct walked_process);
} processes SEC(".maps");

/* The task source's own takes its place. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct tasks_state);
} followed SEC(".maps");

static __always_inline const struct walked_process *running_process(void)
{
	const struct mm_struct *memory = bpf_get_current_task_btf()->mm;
	const struct walked_process *process =
		memory ? bpf_map_lookup_elem(&processes,
					     &(struct walked_process_key){ memory->start_code,
									   memory->start_stack,
									   memory->start_brk })
		       : NULL;

	return process && process->language == JOIN(LANGUAGE_, LANGUAGE) ? process : NULL;
}

/* Returns its id, or 0 unless it has frames to walk and the task source follows it. */
static __always_inline __u32 running_followed(void)
{
	const __u32 tid = running_process() ? id_of(bpf_get_current_task_btf()) : 0;

	return tid && bpf_map_lookup_elem(&followed, &tid) ? tid : 0;
}

#ifdef GO_LAYOUT
#include "goroutines.h"
#endif

/* The last two are for WALK_WAKE. */
ROUTINE int walk_running(__u32 kind, __u32 user, __u32 woken_tid, __u64 woken_since_ns)
{
	const struct walked_process *process = running_process();
	struct task_struct *task = bpf_get_current_task_btf();
	struct walk *walk = bpf_map_lookup_elem(&walks, &user);

	if (!process || !walk || (task->flags & PF_EXITING))
		return 0;

	const struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
	struct walk_head *head = &walk->record.head;

	walk->process = *process;
	walk->thread_pointer = THREAD_POINTER(task);
	walk->stack_pointer = REGS_STACK_POINTER(regs);
	walk->frame_pointer = REGS_FRAME_POINTER(regs);
	walk->pc = REGS_PC(regs);
	walk->bytecode = REGS_BYTECODE(regs);
	walk->link = REGS_LINK(regs);
	walk->goroutine = REGS_GOROUTINE(regs);
	walk->woken_since_ns = woken_since_ns;
	walk->futex = kind == WALK_WAIT && REGS_SYSCALL(regs) == SYSCALL_FUTEX
			      ? REGS_SYSCALL_ARGUMENT(regs, 0)
			      : 0;
	walk->pid = id_of(task->group_leader);
	*head = (struct walk_head){ kind, process->language, .tid = id_of(task),
				    .start_ns = bpf_ktime_get_ns() };
	JOIN(LANGUAGE, _walk)(walk);
	head->end_ns = bpf_ktime_get_ns();
	if (kind == WALK_WAKE) {
		head->other_tid = head->tid;
		head->tid = woken_tid;
	}

	__u64 count = head->count;

	BOUND(count);
	if (count <= WALK_FRAME_LIMIT && (count || head->flags) &&
	    bpf_ringbuf_output(&records, head, sizeof(*head) + count * sizeof(struct walked_frame),
			       BPF_RB_NO_WAKEUP))
		__sync_fetch_and_add(&control.lost[0], 1);
	return 0;
}

/* A sampling event's own program goes on to this one, and this one to that of another language. */
SEC("perf_event")
int on_sample(void *context)
{
	if (!running_process())
		return keep_sample_if(context, 1);
	walk_running(WALK_SAMPLE, FOR_SAMPLES, 0, 0);
	return 1;
}

SEC("tp_btf/sched_switch")
int on_wait(const __u64 *args)
{
	if (!(__u8)args[0] && (__u32)args[3] && running_followed())
		walk_running(WALK_WAIT, FOR_SCHEDULER, 0, 0);
	return 0;
}

SEC("tp_btf/sched_waking")
int on_wait_end(const __u64 *args)
{
	const __u32 tid = running_followed() ? id_of((struct task_struct *)args[0]) : 0;
	const struct tasks_state *state = tid ? bpf_map_lookup_elem(&followed, &tid) : NULL;

	if (state && state->off_cpu.head.start_ns &&
	    bpf_ktime_get_ns() - state->off_cpu.head.start_ns >= SHORTEST_WOKEN_NS)
		walk_running(WALK_WAKE, FOR_SCHEDULER, tid, state->off_cpu.head.start_ns);
	return 0;
}

SEC("tp_btf/sys_enter")
int on_syscall(const __u64 *args)
{
	__u64 number = args[1];

	BOUND(number);
	if (number < TASKS_SYSCALL_LIMIT && (config.syscalls[number / 8] >> number % 8 & 1) &&
	    running_followed())
		walk_running(WALK_SYSCALL, FOR_SYSCALLS, 0, 0);
	return 0;
}

static __always_inline int is_to_server(const struct sock *sock, int is_typed)
{
	return FIELD(is_typed, sock, sk_type) == SOCK_STREAM && !is_accepted(sock, is_typed);
}

/* A coroutine that waits for a reply is on no stack, so this is the last sight of it. */
SEC("tp_btf/sock_send_length")
int on_send(const __u64 *args)
{
	const struct sock *sock = (struct sock *)args[0];

	if ((__s32)args[1] > 0 && running_followed() && is_to_server(sock, 1))
		walk_running(WALK_SEND, FOR_SYSCALLS, 0, 0);
	return 0;
}

/* Before Linux 6.3, which added that tracepoint. */
SEC("tp_btf/sys_exit")
int on_old_send(const __u64 *args)
{
	const struct pt_regs *regs = (struct pt_regs *)args[0];

	if ((REGS_SYSCALL(regs) != SYSCALL_SENDTO && REGS_SYSCALL(regs) != SYSCALL_SENDMSG) ||
	    (__s64)args[1] <= 0 || !running_followed())
		return 0;

	const struct socket *socket =
		BPF_CORE_READ(file_of(REGS_SYSCALL_ARGUMENT(regs, 0)), private_data);

	if (is_to_server(BPF_CORE_READ(socket, sk), 0))
		walk_running(WALK_SEND, FOR_SYSCALLS, 0, 0);
	return 0;
}

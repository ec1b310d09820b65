/* Which task had a CPU while another was ready for it. Each CPU remembers its last few runs. */
#pragma once

#include "ring.h"

#define KEPT_RUNS 8
#define SHORTEST_HOLD_NS 10000

struct run {
	__u64 start_ns, end_ns;
	__u32 pid, tid; /* the kernel's own id, and the recorder's */
	char name[TASKS_NAME_BYTES];
};

struct runs {
	__u64 count, since_ns;
	struct run last[KEPT_RUNS];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct runs);
} recent_runs SEC(".maps");

/* The compiler would copy a name byte by byte, and a helper takes longer still. */
static __always_inline void copy_name(char *to, const char *from)
{
	struct words {
		__u32 each[TASKS_NAME_BYTES / sizeof(__u32)];
	} __attribute__((may_alias));

	*(struct words *)to = *(const struct words *)from;
}

/* Call it at every switch. */
static __always_inline void note_run(const struct task_struct *leaving, __u32 tid, __u64 now_ns)
{
	struct runs *runs = bpf_map_lookup_elem(&recent_runs, &(__u32){ 0 });

	if (!runs)
		return;
	if (leaving->pid) {
		struct run *run = &runs->last[runs->count++ % KEPT_RUNS];

		run->start_ns = runs->since_ns;
		run->end_ns = now_ns;
		run->pid = leaving->pid;
		run->tid = tid;
		copy_name(run->name, leaving->comm);
	}
	runs->since_ns = now_ns;
}

static __always_inline __u64 last_switch_ns(void)
{
	const struct runs *runs = bpf_map_lookup_elem(&recent_runs, &(__u32){ 0 });

	return runs ? runs->since_ns : 0;
}

/* Inline: Linux 6.1 charges each nested call to the 512 bytes of stack. */
static __always_inline __u64 run_after(const struct run *run, __u64 ready_ns)
{
	if (run->end_ns <= ready_ns)
		return 0;
	return run->end_ns - (run->start_ns > ready_ns ? run->start_ns : ready_ns);
}

/* The holder is the task with the longest run in the wait that ends now. */
ROUTINE int note_holder(struct tasks_off_cpu *off_cpu, __u64 now_ns)
{
	const __u64 ready_ns = !off_cpu		? 0
			       : off_cpu->state ? off_cpu->woken_ns
						: off_cpu->head.start_ns;
	const struct runs *runs = ready_ns && now_ns - ready_ns >= SHORTEST_HOLD_NS
					  ? bpf_map_lookup_elem(&recent_runs, &(__u32){ 0 })
					  : NULL;
	__u64 longest_ns = 0, holder = 0;

	if (!runs || !off_cpu)
		return 0;
	for (__u64 i = 0; i < KEPT_RUNS; i++) {
		const __u64 ns = run_after(&runs->last[i], ready_ns);

		if (ns > longest_ns) {
			longest_ns = ns;
			holder = i;
		}
	}
	if (!longest_ns)
		return 0;

	const struct run *run = &runs->last[holder % KEPT_RUNS];

	for (__u64 i = 0; i < KEPT_RUNS; i++)
		if (runs->last[i].pid == run->pid)
			off_cpu->held_ns += run_after(&runs->last[i], ready_ns);
	off_cpu->holder_tid = run->tid;
	copy_name(off_cpu->holder_name, run->name);
	return 0;
}

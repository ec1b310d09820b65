/*
 * Counts syscalls that did not block, in place of their records. A task claims a slot for each
 * syscall number, and only it adds to that slot. The recorder maps the slots and reads them as they
 * grow, and frees a task's slots after its exit. The count grows last, and the recorder loads it
 * first, with acquire order.
 */
#pragma once

#include "drafts.h"

#define SUM_PROBES 4

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct tasks_sum);
} syscall_sums SEC(".maps");

/* It is never 0, and changes whenever the task leaves the CPU. */
static __always_inline __u32 switch_stamp(const struct task_struct *task)
{
	return (__u32)(task->nvcsw + task->nivcsw) << 1 | 1;
}

/* The first of each kind is stored, so that a recording has the schema that a sum names. */
static __always_inline struct tasks_sum *sum_for(__u64 key, __u64 start_ns)
{
	const __u32 first = key * 0x9e3779b97f4a7c15 >> 40;

	for (__u32 i = 0; i < SUM_PROBES; i++) {
		__u32 index = (first + i) & (config.sum_slots - 1);
		struct tasks_sum *sum = bpf_map_lookup_elem(&syscall_sums, &index);

		if (!sum || sum->key == key)
			return sum;
		if (!sum->key && !__sync_val_compare_and_swap(&sum->key, 0, key)) {
			sum->first_ns = start_ns;
			__sync_fetch_and_add(&control.sum_claims, 1);
			return NULL;
		}
	}
	return NULL;
}

/* `syscall` has the ABI above the number. */
static __always_inline __u64 sum_key(struct tasks_state *state, __u32 tid, __u32 syscall,
				     __u64 now_ns)
{
	if (!state->sum_serial)
		state->sum_serial = (__u32)now_ns << TASKS_SUM_SERIAL_SHIFT | 1U << 31;
	return (__u64)tid << 32 | state->sum_serial | syscall;
}

/* For a syscall of the running task, whose start and end are not seen. */
static __always_inline void add_untimed(struct tasks_state *state, __u32 tid, __u32 syscall,
					int has_failed)
{
	const __u64 now_ns = bpf_ktime_get_ns(), key = sum_key(state, tid, syscall, now_ns);
	struct tasks_sum *sum = sum_for(key, now_ns);

	sum = sum ? sum : sum_for(key, now_ns);
	if (!sum)
		return;
	sum->errors += has_failed != 0;
	sum->last_ns = now_ns;
	COUNT_AFTER_STORES(sum->count);
}

/* Takes the running task, whose syscall has just ended. Returns whether that was summed. */
static __always_inline int add_to_sum(struct tasks_state *state, const struct task_struct *task)
{
	const struct tasks_syscall *call = &state->syscall;
	const __u64 ns = call->head.end_ns - call->head.start_ns;

	if (!config.sum_slots || state->entry_stamp != switch_stamp(task) ||
	    ns >= TASKS_LONGEST_SUMMED_NS)
		return 0;

	struct tasks_sum *sum =
		sum_for(sum_key(state, call->head.tid,
				call->abi * TASKS_SYSCALL_LIMIT + call->number, call->head.end_ns),
			call->head.start_ns);

	if (!sum)
		return 0;
	sum->errors += (__u64)call->result >= (__u64)-ERRNO_LIMIT;
	sum->total_ns += ns;
	sum->last_ns = call->head.end_ns;
	COUNT_AFTER_STORES(sum->count);
	return 1;
}

/*
 * The settings of the task source, and its drafts: the buffers in which records are built before
 * they enter the ring.
 */
#pragma once

#include "ring.h"

#define read_memory(draft, to, size, address) bpf_probe_read_user(to, size, (void *)(address))
#define read_string(draft, to, size, address) bpf_probe_read_user_str(to, size, (void *)(address))

#include "arguments.h"

#define ERRNO_INTERRUPTED 4
#define ERRNO_WOULD_BLOCK 11
#define ERRNO_RESTART 512 /* the first of those that only the kernel sees */
#define ERRNO_LIMIT 4095

const volatile struct tasks_config config;

/* A plain read of the settings would be folded into the zeroes that the compiler sees. */
static __always_inline struct tasks_rule read_rule(const volatile struct tasks_rule *rule)
{
	const union {
		__u32 packed;
		struct tasks_rule rule;
	} copy = { *(const volatile __u32 *)rule };

	return copy.rule;
}

static __always_inline __u32 abi_of(const struct task_struct *task)
{
	return IN_32_BIT_SYSCALL(task);
}

static __always_inline __u64 slot_of(__u32 number)
{
	__u64 slot = number;

	BOUND(slot);
	return slot < TASKS_SYSCALL_LIMIT ? slot : TASKS_SYSCALL_LIMIT - 1;
}

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, DRAFT_USERS);
	__type(key, __u32);
	__type(value, struct tasks_draft);
} drafts SEC(".maps");

static __always_inline struct tasks_draft *draft_for(__u32 user, __u32 fixed_bytes)
{
	struct tasks_draft *draft = bpf_map_lookup_elem(&drafts, &user);

	if (!draft)
		return NULL;
	draft_begin(draft, fixed_bytes);
	draft->user = user;
	return draft;
}

static __always_inline int offer_draft(struct tasks_draft *draft)
{
	__u64 size = draft->used;

	BOUND(size);
	return size <= sizeof(draft->bytes) ? offer(draft->bytes, size) : -1;
}

static __always_inline int submit_draft(struct tasks_draft *draft)
{
	return offer_draft(draft) ? count_lost(draft->head.kind) : 0;
}

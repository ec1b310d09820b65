/* The settings, the ring to the recorder, and the drafts of records. Nothing wakes it: it polls. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "kernel_types.h"
#include "tasks.h"

#define ROUTINE __attribute__((noinline))
#define BOUND(value) barrier_var(value)
#define read_memory(draft, to, size, address) bpf_probe_read_user(to, size, (void *)(address))
#define read_string(draft, to, size, address) bpf_probe_read_user_str(to, size, (void *)(address))

#include "arguments.h"

const volatile struct tasks_config config;
struct tasks_control control;

/* A plain read of the settings would be folded into the zeroes that the compiler sees. */
static __always_inline struct tasks_rule read_rule(const volatile struct tasks_rule *rule)
{
	const union {
		__u32 packed;
		struct tasks_rule rule;
	} copy = { *(const volatile __u32 *)rule };

	return copy.rule;
}

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} records SEC(".maps");

/* A program never runs inside itself, but it may inside another. So each has its own. */
enum draft_user {
	FOR_ENTER,
	FOR_EXIT,
	FOR_SWITCH,
	FOR_EXEC,
	FOR_LAST,
	FOR_TRACEPOINT,
	FOR_FAULT,
	DRAFT_USERS
};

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

static __always_inline void begin(struct tasks_head *head, __u8 kind, __u32 tid, __u64 now_ns)
{
	*head = (struct tasks_head){
		.start_ns = now_ns, .tid = tid, .cpu = bpf_get_smp_processor_id(), .kind = kind
	};
}

/* A full ring takes nothing until it is half empty. Then a record marks the place of the gap. */
ROUTINE int end_loss(void)
{
	struct tasks_loss loss;

	if (bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) >
	    bpf_ringbuf_query(&records, BPF_RB_RING_SIZE) / 2)
		return -1;
	control.is_losing = 0;
	begin(&loss.head, TASKS_LOSS, 0, bpf_ktime_get_ns());
	for (int i = 0; i < TASKS_KIND_COUNT; i++)
		loss.counts[i] = control.lost[i];
	return bpf_ringbuf_output(&records, &loss, sizeof(loss), BPF_RB_NO_WAKEUP) ? -1 : 0;
}

static __always_inline int offer(void *record, __u64 size)
{
	if ((!control.is_losing || !end_loss()) &&
	    !bpf_ringbuf_output(&records, record, size, BPF_RB_NO_WAKEUP))
		return 0;
	return -1;
}

ROUTINE int count_lost(__u64 kind)
{
	BOUND(kind);
	if (kind < TASKS_KIND_COUNT)
		__sync_fetch_and_add(&control.lost[kind], 1);
	control.is_losing = 1;
	return -1;
}

static __always_inline int submit(void *record, __u64 size, __u32 kind)
{
	return offer(record, size) ? count_lost(kind) : 0;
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

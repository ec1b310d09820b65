/*
 * The ring buffer that carries records to the recorder. The recorder polls it, so no write wakes
 * anyone.
 */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "kernel_types.h"
#include "tasks.h"

/*
 * The verifier checks a routine alone, and knows nothing of its result. A weak function could be
 * replaced at link time, so the compiler must assume as little. Otherwise it drops checks that the
 * verifier needs: clang 19 learns that a result is 0 or 1, and makes `!result` an xor.
 */
#define ROUTINE __attribute__((noinline, weak))

/*
 * Hides what the compiler knows of a value, so that the check after it stays as written. A loop
 * with two limits needs one in its body, or they are merged into a minimum that Linux 6.1 cannot
 * bound.
 */
#define BOUND(value) barrier_var(value)

struct tasks_control control;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} records SEC(".maps");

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
	begin(&loss.head, TASKS_LOSS, 0, control.lost_ns);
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
	control.lost_ns = bpf_ktime_get_ns();
	control.is_losing = 1;
	return -1;
}

static __always_inline int submit(void *record, __u64 size, __u32 kind)
{
	return offer(record, size) ? count_lost(kind) : 0;
}

/*
 * Follows each request of the block layer, from the first tracepoint that shows it to its
 * completion.
 */
#pragma once

#include "request_types.h"
#include "selection.h"

enum request_state {
	REQUEST_NEW,
	REQUEST_QUEUED,
	REQUEST_ISSUED
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct block_disk);
} disks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, struct block_request);
} requests SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} timeline SEC(".maps");

/* By device: the selected task that has asked for a flush, which a kernel thread will issue. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 256);
	__type(key, __u64);
	__type(value, struct block_request);
} flush_owners SEC(".maps");

struct disk_search {
	__u64 device;
	__u32 slot;
};

static long try_slot(__u32 slot, struct disk_search *search)
{
	struct block_disk *disk = bpf_map_lookup_elem(&disks, &(__u32){ slot });

	if (disk && !disk->device && config.block_adds_devices)
		__sync_val_compare_and_swap(&disk->device, 0, search->device);
	if (disk && disk->device == search->device)
		search->slot = slot;
	return !disk || !disk->device || disk->device == search->device;
}

ROUTINE int move_gauge(struct block_gauge *gauge, __s64 step, __u64 now_ns)
{
	if (!gauge)
		return 0;

	const __u64 change = step * (1 - (now_ns << BLOCK_LEVEL_BITS));
	const __u64 before =
		__sync_fetch_and_add(&gauge->level, change) & ((1 << BLOCK_LEVEL_BITS) - 1);

	if (!before || !(before + step))
		__sync_fetch_and_add(&gauge->is_above_zero, change);
	if (before + step > gauge->most)
		gauge->most = before + step;
	return 0;
}

ROUTINE int set_state(struct block_request *request, __u32 state, __u64 now_ns)
{
	struct block_disk *disk =
		request ? bpf_map_lookup_elem(&disks, &(__u32){ request->slot }) : NULL;

	if (!disk || request->state == state)
		return 0;
	if (request->state == REQUEST_ISSUED)
		request->service_ns += now_ns - request->issued_ns;
	if (request->counts && request->state != REQUEST_NEW)
		move_gauge(request->state == REQUEST_ISSUED ? &disk->issued : &disk->queued, -1,
			   now_ns);
	if (request->counts && state != REQUEST_NEW)
		move_gauge(state == REQUEST_ISSUED ? &disk->issued : &disk->queued, 1, now_ns);
	if (state == REQUEST_ISSUED)
		request->issued_ns = now_ns;
	request->state = state;
	return 0;
}

static __always_inline void give_to(struct block_request *request, struct task_struct *task)
{
	request->counts = selects(task, MODULE_BLOCK) != 0;
	request->tid = id_of(task);
	request->pid = id_of(task->group_leader);
	copy_name(request->name, task->comm);
}

SEC("tp_btf/block_getrq")
int on_block_made(const __u64 *args)
{
	const struct bio *bio = (struct bio *)args[0];
	struct block_request owner = { 0 };

	if (!(bio->bi_opf >> bpf_core_enum_value(enum req_flag_bits, __REQ_PREFLUSH) & 1))
		return 0;

	const __u64 device = number_of_disk(bio->bi_bdev->bd_disk);

	give_to(&owner, bpf_get_current_task_btf());
	if (owner.counts)
		bpf_map_update_elem(&flush_owners, &device, &owner, BPF_NOEXIST);
	return 0;
}

/* But for a flush, it belongs to the task that is running now, wherever it is issued or ends. */
static __always_inline struct block_request *first_sight(const struct request *request,
							 __u64 now_ns)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const __u64 key = (__u64)request;
	struct disk_search search = { device_of(request), ~0U };
	struct block_request blank = { now_ns, .operation = operation_of(request) };

	if (!search.device || !control.start_ns ||
	    !(config.block_operations >> blank.operation & 1))
		return NULL;
	bpf_loop(config.block_device_limit, try_slot, &search, 0);

	struct block_disk *sums = bpf_map_lookup_elem(&disks, &search.slot);

	if (!sums && config.block_adds_devices)
		count_lost(TASKS_UNSLOTTED);
	if (!sums)
		return NULL;

	const struct block_request *owner =
		blank.operation == BLOCK_FLUSH ? bpf_map_lookup_elem(&flush_owners, &search.device)
					       : NULL;

	if (owner) {
		blank = *owner;
		blank.first_ns = now_ns;
		blank.operation = BLOCK_FLUSH;
		bpf_map_delete_elem(&flush_owners, &search.device);
	} else {
		give_to(&blank, task);
	}
	blank.slot = search.slot;
	if (bpf_map_update_elem(&requests, &key, &blank, BPF_NOEXIST) && blank.counts)
		__sync_fetch_and_add(&sums->lost_requests, 1);
	return bpf_map_lookup_elem(&requests, &key);
}

static __always_inline struct block_request *known(const __u64 *args)
{
	const __u64 key = args[0];

	return bpf_map_lookup_elem(&requests, &key);
}

static __always_inline void forget(const __u64 *args, struct block_request *request, __u64 now_ns)
{
	const __u64 key = args[0];

	set_state(request, REQUEST_NEW, now_ns);
	bpf_map_delete_elem(&requests, &key);
}

/* One that is issued already is an earlier use of the same memory, whose end was missed. */
static __always_inline int advance(const __u64 *args, __u32 state)
{
	const struct request *kernels = (struct request *)args[0];
	struct block_request *request = known(args);
	const __u64 now_ns = bpf_ktime_get_ns();

	if (request && request->state == REQUEST_ISSUED) {
		struct block_disk *disk = bpf_map_lookup_elem(&disks, &(__u32){ request->slot });

		if (disk && request->counts)
			__sync_fetch_and_add(&disk->lost_requests, 1);
		forget(args, request, now_ns);
		request = NULL;
	}
	if (!request && !(request = first_sight(kernels, now_ns)))
		return 0;
	request->sector = kernels->__sector;
	request->bytes = kernels->__data_len;
	set_state(request, state, now_ns);
	return 0;
}

SEC("tp_btf/block_rq_insert")
int on_block_insert(const __u64 *args)
{
	return advance(args, REQUEST_QUEUED);
}

SEC("tp_btf/block_rq_issue")
int on_block_issue(const __u64 *args)
{
	return advance(args, REQUEST_ISSUED);
}

/* It has become part of another. */
SEC("tp_btf/block_rq_merge")
int on_block_merge(const __u64 *args)
{
	struct block_request *request = known(args);

	if (request)
		forget(args, request, bpf_ktime_get_ns());
	return 0;
}

static __always_inline void tell_attempt(struct block_disk *disk, struct block_request *request,
					 __u64 now_ns)
{
	request->end_ns = now_ns;
	if (config.block_sample_every && request->issued_ns &&
	    now_ns - request->first_ns >= config.block_shortest_ns &&
	    __sync_fetch_and_add(&disk->attempts, 1) % config.block_sample_every == 0 &&
	    bpf_ringbuf_output(&timeline, request, sizeof(*request), BPF_RB_NO_WAKEUP))
		__sync_fetch_and_add(&disk->timeline_drops, 1);
}

SEC("tp_btf/block_rq_requeue")
int on_block_requeue(const __u64 *args)
{
	struct block_request *request = known(args);
	struct block_disk *disk =
		request ? bpf_map_lookup_elem(&disks, &(__u32){ request->slot }) : NULL;
	const __u64 now_ns = bpf_ktime_get_ns();

	if (!disk)
		return 0;

	const int was_issued = request->state == REQUEST_ISSUED;

	set_state(request, REQUEST_QUEUED, now_ns);
	if (!request->counts)
		return 0;
	__sync_fetch_and_add(&disk->requeues, 1);
	request->status = BLOCK_REQUEUED;
	if (was_issued)
		tell_attempt(disk, request, now_ns);
	request->status = 0;
	return 0;
}

ROUTINE __u64 bucket_of(__u64 ns)
{
	__u64 units = ns >> BLOCK_UNIT_BITS, octave = 0;

	for (__u64 shift = 32; shift; shift /= 2) {
		if (units >> shift >> BLOCK_STEP_BITS) {
			units >>= shift;
			octave += shift;
		}
	}
	return (octave << BLOCK_STEP_BITS) + units;
}

static __always_inline void add_to(__u32 *buckets, __u64 ns)
{
	__u64 bucket = bucket_of(ns);

	BOUND(bucket);
	if (bucket >= BLOCK_BUCKETS)
		bucket = BLOCK_BUCKETS - 1;
	BOUND(bucket);
	__sync_fetch_and_add(&buckets[bucket], 1);
}

/* It comes for each part that is done. The last part is all that is left. */
SEC("tp_btf/block_rq_complete")
int on_block_complete(const __u64 *args)
{
	struct block_request *request = known(args);
	struct block_disk *disk =
		request ? bpf_map_lookup_elem(&disks, &(__u32){ request->slot }) : NULL;
	__u64 operation = disk ? request->operation : 0;

	BOUND(operation);
	if (!disk || operation >= BLOCK_OPERATIONS)
		return 0;
	BOUND(operation);

	struct block_sums *sums = &disk->of[operation];
	const __u64 now_ns = bpf_ktime_get_ns();

	request->status = (__u8)args[1] ? (__u8)args[1] : request->status;
	if (request->counts && !(__u8)args[1])
		__sync_fetch_and_add(&sums->bytes, (__u32)args[2]);
	if ((__u32)args[2] < ((struct request *)args[0])->__data_len)
		return 0;
	set_state(request, REQUEST_NEW, now_ns);
	if (request->counts) {
		__sync_fetch_and_add(&sums->errors, request->status != 0);
		__sync_fetch_and_add(&sums->service_ns, request->service_ns);
		__sync_fetch_and_add(&sums->total_ns, now_ns - request->first_ns);
		add_to(sums->service, request->service_ns);
		add_to(sums->total, now_ns - request->first_ns);
		__sync_fetch_and_add(&sums->requests, 1);
		tell_attempt(disk, request, now_ns);
	}
	forget(args, request, now_ns);
	return 0;
}

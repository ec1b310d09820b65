/*
 * The block requests of the followed tasks. Only the creation of a request is sure to run in the
 * task that asked for it, and that tracepoint gives just the bio. So a request is identified by its
 * first bio.
 */
#pragma once

#include "request_types.h"
#include "targets.h"

#define REQUEST_LIMIT 4096

/* One that is merged into another is never removed. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, REQUEST_LIMIT);
	__type(key, __u64);
	__type(value, struct tasks_disk_request);
} disk_requests SEC(".maps");

static __always_inline int claim_bio(__u64 bio)
{
	__u32 tid = id_of(bpf_get_current_task_btf());
	struct tasks_disk_request request = { 0 };

	if (!state_of(tid)) {
		bpf_map_delete_elem(&disk_requests, &bio);
		return 0;
	}
	begin(&request.head, TASKS_DISK, tid, bpf_ktime_get_ns());
	if (bpf_map_update_elem(&disk_requests, &bio, &request, BPF_ANY))
		count_lost(TASKS_DISK);
	return 0;
}

SEC("tp_btf/block_getrq")
int on_disk_made(const __u64 *args)
{
	return claim_bio(args[0]);
}

SEC("tp_btf/block_bio_frontmerge")
int on_disk_grown(const __u64 *args)
{
	return claim_bio(args[0]);
}

SEC("tp_btf/block_rq_issue")
int on_disk_issued(const __u64 *args)
{
	const __u64 bio = (__u64)BPF_CORE_READ((struct request *)args[0], bio);
	struct tasks_disk_request *request = bpf_map_lookup_elem(&disk_requests, &bio);

	if (request)
		request->issued_ns = bpf_ktime_get_ns();
	return 0;
}

SEC("tp_btf/block_rq_complete")
int on_disk_done(const __u64 *args)
{
	const struct request *kernels = (struct request *)args[0];
	const __u64 bio = (__u64)BPF_CORE_READ(kernels, bio);
	struct tasks_disk_request *request = bpf_map_lookup_elem(&disk_requests, &bio);

	if (!request)
		return 0;
	request->head.end_ns = bpf_ktime_get_ns();
	request->device = device_of(kernels);
	request->sector = kernels->__sector;
	request->bytes = kernels->__data_len;
	request->operation = operation_of(kernels);
	request->status = args[1];
	/* A flush is made as an empty write. */
	if (request->operation == BLOCK_WRITE && !request->bytes)
		request->operation = BLOCK_FLUSH;
	submit(request, sizeof(*request), TASKS_DISK);
	bpf_map_delete_elem(&disk_requests, &bio);
	return 0;
}

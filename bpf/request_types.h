/* What the programs read of a request of the block layer. */
#pragma once

#include "ring.h"

#define OPERATION_MASK 0xff
#define MINOR_BITS 20

enum req_op {
	REQ_OP_READ,
	REQ_OP_WRITE,
	REQ_OP_FLUSH,
	REQ_OP_DISCARD,
	REQ_OP_SECURE_ERASE = 5,
	REQ_OP_WRITE_ZEROES = 9,
	REQ_OP_ZONE_APPEND = 13, /* it differs between kernels */
};

struct gendisk {
	int major, first_minor;
} KERNEL_TYPE;

struct request_queue {
	struct gendisk *disk;
} KERNEL_TYPE;

struct block_device {
	struct gendisk *bd_disk;
} KERNEL_TYPE;

struct bio {
	struct block_device *bi_bdev;
	unsigned int bi_opf;
} KERNEL_TYPE;

enum req_flag_bits {
	__REQ_PREFLUSH = 18
};

struct request {
	struct request_queue *q;
	struct bio *bio;
	unsigned int cmd_flags, __data_len;
	__u64 __sector;
} KERNEL_TYPE;

static __always_inline __u32 operation_of(const struct request *request)
{
	const __u32 operation = request->cmd_flags & OPERATION_MASK;

	if (operation <= REQ_OP_DISCARD)
		return operation;
	if (operation == REQ_OP_WRITE_ZEROES ||
	    operation == bpf_core_enum_value(enum req_op, REQ_OP_ZONE_APPEND))
		return BLOCK_WRITE;
	return operation == REQ_OP_SECURE_ERASE ? BLOCK_DISCARD : BLOCK_OTHER;
}

static __always_inline __u64 number_of_disk(const struct gendisk *disk)
{
	return (__u64)disk->major << MINOR_BITS | disk->first_minor;
}

static __always_inline __u64 device_of(const struct request *request)
{
	return number_of_disk(request->q->disk);
}

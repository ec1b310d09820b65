/* Puts records that come from several CPUs in time order. All zeroes is empty. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

struct waiting_record {
	uint64_t time_ns;
	size_t offset, size;
	uint32_t cpu;
};

struct reorder {
	ARRAY(struct waiting_record) records;
	struct buffer bytes, spare;
	size_t released, released_bytes; /* their room is taken back once it is half of all */
	bool is_unsorted;
};

typedef void record_function(void *context, uint64_t time_ns, uint32_t cpu, struct cursor record);

void reorder_add(struct reorder *queue, uint64_t time_ns, uint32_t cpu, const void *record,
		 size_t size);
/* Gives out those up to a time. Records of the same time keep their order. */
void reorder_release(struct reorder *queue, uint64_t until_ns, record_function *take,
		     void *context);
/* After a release: the time of the earliest that still waits, or 0. */
uint64_t reorder_next_ns(const struct reorder *queue);
size_t reorder_waiting_bytes(const struct reorder *queue);
void reorder_free(struct reorder *queue);

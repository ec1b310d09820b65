#include "source/sampler/mappings.h"

#include <sys/mman.h>
#include <time.h>
#include <xxhash.h>

#include "event/clock.h"

enum {
	RING_BYTES = 512 << 10,
	IDENTITY_OFFSET = 32,
	IDENTITY_BYTES = 24
};

struct mapped_identity mappings_identity(struct cursor record)
{
	const struct perf_event_header header = perf_record_header(&record);

	if (header.type != PERF_RECORD_MMAP2)
		return (struct mapped_identity){ 0 };
	cursor_take(&record, IDENTITY_OFFSET);

	struct cursor bytes = cursor_take(&record, IDENTITY_BYTES);

	if (header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		const size_t size = (uint8_t)cursor_unsigned(&bytes, 4);

		return (struct mapped_identity){ .build_id = cursor_take(&bytes, size) };
	}

	const uint64_t device = cursor_unsigned(&bytes, 8), inode = cursor_unsigned(&bytes, 8);

	return (struct mapped_identity){ device << 32 | device >> 32, inode,
					 (uint32_t)cursor_unsigned(&bytes, 8) };
}

bool mappings_read(struct cursor record, uint32_t *pid, struct mapping *mapping)
{
	const struct mapped_identity identity = mappings_identity(record);
	const struct perf_event_header header = perf_record_header(&record);

	if (header.type != PERF_RECORD_MMAP && header.type != PERF_RECORD_MMAP2)
		return false;
	*pid = (uint32_t)cursor_unsigned(&record, 4);
	cursor_take(&record, 4);
	*mapping =
		(struct mapping){ .start = cursor_unsigned(&record, 8),
				  .is_private_code = !(header.misc & PERF_RECORD_MISC_MMAP_DATA) };
	mapping->end = mapping->start + cursor_unsigned(&record, 8);
	mapping->offset = cursor_unsigned(&record, 8);
	if (header.type == PERF_RECORD_MMAP2) {
		const size_t id_bytes = cursor_left(&identity.build_id);

		/* The device only tells the files of one path apart, which a build id does too. */
		mapping->device =
			id_bytes ? XXH3_64bits(identity.build_id.at, id_bytes) : identity.device;
		mapping->inode = identity.inode;
		cursor_take(&record, IDENTITY_BYTES);
		mapping->is_private_code = cursor_unsigned(&record, 8) & PROT_EXEC;
	}
	mapping->path = cursor_terminated(&record);
	return !record.failed;
}

void mappings_apply(struct address_spaces *spaces, struct cursor record)
{
	struct cursor body = record;
	const struct perf_event_header header = perf_record_header(&body);
	uint32_t pid = (uint32_t)cursor_unsigned(&body, 4);
	const uint32_t other = (uint32_t)cursor_unsigned(&body, 4);
	struct mapping mapping;

	if (mappings_read(record, &pid, &mapping))
		address_spaces_map(spaces, pid, &mapping);
	else if (header.type == PERF_RECORD_COMM && (header.misc & PERF_RECORD_MISC_COMM_EXEC))
		address_spaces_clear(spaces, pid);
	else if (header.type == PERF_RECORD_FORK)
		address_spaces_fork(spaces, other, pid);
	else if (header.type == PERF_RECORD_EXIT)
		address_spaces_end_thread(spaces, pid);
}

int mappings_open(struct mappings *mappings, struct address_spaces *spaces,
		  struct counter_scope scope, bool wants_data)
{
	const struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.mmap = 1,
		.mmap2 = 1,
		.mmap_data = wants_data,
		.comm = 1,
		.comm_exec = 1,
		.task = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
	const int result = counters_open(&mappings->counters, attributes, scope, true, NULL);

	mappings->spaces = spaces;
	mappings->behind_ns = clock_namespace_offset_ns(0);
	return result < 0 ? result
			  : counter_rings_add(&mappings->rings, &mappings->counters, RING_BYTES);
}

static void take(void *context, uint64_t time_ns, uint32_t cpu, struct cursor record)
{
	struct mappings *mappings = context;
	struct cursor body = record;
	struct mapping mapping;
	uint32_t pid;

	(void)cpu;
	if (mappings_read(record, &pid, &mapping)) {
		const uint64_t now_ns =
			clock_read_ns(CLOCK_MONOTONIC) - (uint64_t)mappings->behind_ns;

		address_spaces_open(mappings->spaces, pid, &mapping, now_ns - MIN(time_ns, now_ns));
	}
	if (perf_record_header(&body).type == PERF_RECORD_LOST && !cursor_take(&body, 8).failed)
		mappings->lost += cursor_unsigned(&body, 8);
	else
		mappings_apply(mappings->spaces, record);
}

void mappings_advance(struct mappings *mappings, uint64_t until_ns)
{
	struct cursor record;
	struct mapping mapping;
	uint64_t time_ns;
	uint32_t pid;

	ARRAY_EACH(ring, mappings->rings.mapped) {
		for (; perf_ring_peek(&ring->ring, &record); perf_ring_drop(&ring->ring, record)) {
			if (mappings_read(record, &pid, &mapping))
				address_spaces_foresee(mappings->spaces, pid, &mapping);
			memcpy(&time_ns, record.end - sizeof(time_ns), sizeof(time_ns));
			reorder_add(&mappings->queue, time_ns, 0, record.at, cursor_left(&record));
			mappings->earliest_ns = mappings->earliest_ns
							? MIN(mappings->earliest_ns, time_ns)
							: time_ns;
		}
	}
	if (!mappings->earliest_ns || mappings->earliest_ns > until_ns)
		return;
	reorder_release(&mappings->queue, until_ns, take, mappings);
	mappings->earliest_ns = reorder_next_ns(&mappings->queue);
}

void mappings_close(struct mappings *mappings)
{
	counter_rings_free(&mappings->rings);
	counters_close(&mappings->counters);
	reorder_free(&mappings->queue);
}

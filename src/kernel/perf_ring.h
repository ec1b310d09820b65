/* Reads the ring of a perf event. */
#pragma once

#include <linux/perf_event.h>

#include "base/buffer.h"
#include "base/cursor.h"

struct perf_ring {
	struct perf_event_mmap_page *page; /* NULL until it is mapped */
	size_t bytes;
	struct buffer record;
};

/*
 * For the first event on any task, the kernel waits some 10 ms until every CPU has noticed. This
 * spends that wait on another thread. The kernel then stays ready for a second.
 */
void perf_ring_warm_up(void);

/* `bytes` is a power of two. The ring has at least a page. */
int perf_ring_map(struct perf_ring *ring, int fd, size_t bytes);
/* Gives the next record, with its header. It lasts until it is dropped. */
bool perf_ring_peek(struct perf_ring *ring, struct cursor *record);
void perf_ring_drop(struct perf_ring *ring, struct cursor record);
void perf_ring_unmap(struct perf_ring *ring);

static inline struct perf_event_header perf_record_header(struct cursor *record)
{
	const uint64_t bits = cursor_unsigned(record, sizeof(struct perf_event_header));

	return (struct perf_event_header){ (uint32_t)bits, (uint16_t)(bits >> 32),
					   (uint16_t)(bits >> 48) };
}

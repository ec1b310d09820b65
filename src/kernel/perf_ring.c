#include "kernel/perf_ring.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/user.h>

int perf_ring_map(struct perf_ring *ring, int fd, size_t bytes)
{
	void *page = mmap(NULL, PAGE_SIZE + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (page == MAP_FAILED)
		return -errno;
	*ring = (struct perf_ring){ page, bytes };
	return 0;
}

bool perf_ring_peek(struct perf_ring *ring, struct cursor *record)
{
	if (!ring->page ||
	    ring->page->data_tail == __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE))
		return false;

	const uint8_t *data = (const uint8_t *)ring->page + PAGE_SIZE;
	const size_t at = ring->page->data_tail % ring->bytes;
	const size_t size = ((const struct perf_event_header *)(data + at))->size;
	const size_t first = MIN(size, ring->bytes - at);

	*record = cursor_over(data + at, size);
	if (first == size)
		return true;
	ring->record.size = 0;
	buffer_put(&ring->record, data + at, first);
	buffer_put(&ring->record, data, size - first);
	*record = cursor_over(ring->record.data, size);
	return true;
}

void perf_ring_drop(struct perf_ring *ring, struct cursor record)
{
	__atomic_store_n(&ring->page->data_tail, ring->page->data_tail + cursor_left(&record),
			 __ATOMIC_RELEASE);
}

void perf_ring_unmap(struct perf_ring *ring)
{
	if (ring->page)
		munmap(ring->page, PAGE_SIZE + ring->bytes);
	buffer_free(&ring->record);
}

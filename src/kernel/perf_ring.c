#include "kernel/perf_ring.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/page.h"
#include "base/thread.h"
#include "kernel/perf_event.h"

static void *open_dummy(void *context)
{
	const struct perf_event_attr dummy = { .type = PERF_TYPE_SOFTWARE,
					       .config = PERF_COUNT_SW_DUMMY,
					       .disabled = true,
					       .exclude_kernel = true };

	file_close(perf_event_open(dummy, 0, -1, -1));
	return context;
}

void perf_ring_warm_up(void)
{
	pthread_t thread;

	if (thread_start(&thread, open_dummy, NULL) == 0)
		pthread_detach(thread);
}

int perf_ring_map(struct perf_ring *ring, int fd, size_t bytes)
{
	bytes = MAX(bytes, page_bytes());

	void *page = mmap(NULL, page_bytes() + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (page == MAP_FAILED)
		return -errno;
	*ring = (struct perf_ring){ page, bytes };
	return 0;
}

/* Acquire: the kernel has written the records before the head. */
bool perf_ring_peek(struct perf_ring *ring, struct cursor *record)
{
	if (!ring->page ||
	    ring->page->data_tail == __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE))
		return false;

	const uint8_t *data = (const uint8_t *)ring->page + page_bytes();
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

/* Release: the record has been read before the kernel may write over it. */
void perf_ring_drop(struct perf_ring *ring, struct cursor record)
{
	__atomic_store_n(&ring->page->data_tail, ring->page->data_tail + cursor_left(&record),
			 __ATOMIC_RELEASE);
}

void perf_ring_unmap(struct perf_ring *ring)
{
	if (ring->page)
		munmap(ring->page, page_bytes() + ring->bytes);
	buffer_free(&ring->record);
}

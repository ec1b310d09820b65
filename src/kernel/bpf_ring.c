#include "kernel/bpf_ring.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>

#include "base/page.h"

enum {
	LINE_BYTES = 64,
	PREFETCH_BYTES = 1024,
	/* Room is given back in parts of the ring. */
	PARTS = 64
};

int bpf_ring_map(struct bpf_ring *ring, int map_fd)
{
	struct bpf_map_info info = { 0 };
	uint32_t size = sizeof(info);

	if (bpf_obj_get_info_by_fd(map_fd, &info, &size) < 0)
		return -errno;

	void *read = mmap(NULL, page_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, map_fd, 0);

	if (read == MAP_FAILED)
		return -errno;

	const void *written = mmap(NULL, page_bytes() + 2 * (size_t)info.max_entries, PROT_READ,
				   MAP_SHARED, map_fd, (off_t)page_bytes());

	if (written == MAP_FAILED) {
		const int result = -errno;

		munmap(read, page_bytes());
		return result;
	}
	/* A child's copy of either mapping would keep the ring's memory in use. */
	madvise(read, page_bytes(), MADV_DONTFORK);
	madvise((void *)written, page_bytes() + 2 * (size_t)info.max_entries, MADV_DONTFORK);
	*ring = (struct bpf_ring){ read, written, info.max_entries };
	return 0;
}

/*
 * Acquiring the end shows each header before it, if only as busy. Acquiring a header that is not
 * busy shows its record. Releasing the position keeps the kernel from writing over what is unread.
 */
bool bpf_ring_read(const struct bpf_ring *ring, size_t limit, bpf_record_function *take,
		   void *context)
{
	const uint8_t *records = (const uint8_t *)ring->written + page_bytes();
	const uint64_t end = __atomic_load_n(ring->written, __ATOMIC_ACQUIRE),
		       mask = ring->bytes - 1;
	uint64_t at = *ring->read, told = at, fetched = at;

	for (; at < end && limit; limit--) {
		for (; fetched < at + PREFETCH_BYTES && fetched < end; fetched += LINE_BYTES)
			__builtin_prefetch(records + (fetched & mask));

		const uint8_t *record = records + (at & mask);
		const uint32_t header = __atomic_load_n((const uint32_t *)record, __ATOMIC_ACQUIRE),
			       size = header & ~(uint32_t)BPF_RINGBUF_DISCARD_BIT;

		if (header & BPF_RINGBUF_BUSY_BIT) {
			__atomic_store_n(ring->read, at, __ATOMIC_RELEASE);
			return false;
		}
		if (header == size)
			take(context, record + BPF_RINGBUF_HDR_SZ, size);
		at += (BPF_RINGBUF_HDR_SZ + size + 7) & ~7U;
		if (at - told >= ring->bytes / PARTS)
			__atomic_store_n(ring->read, told = at, __ATOMIC_RELEASE);
	}
	__atomic_store_n(ring->read, at, __ATOMIC_RELEASE);
	return at < end ||
	       __atomic_load_n(ring->written, __ATOMIC_RELAXED) - at >= ring->bytes / PARTS;
}

uint64_t bpf_ring_used_bytes(const struct bpf_ring *ring)
{
	const uint64_t read = __atomic_load_n(ring->read, __ATOMIC_ACQUIRE);

	return __atomic_load_n(ring->written, __ATOMIC_RELAXED) - read;
}

void bpf_ring_unmap(struct bpf_ring *ring)
{
	if (!ring->read)
		return;
	munmap(ring->read, page_bytes());
	munmap((void *)ring->written, page_bytes() + 2 * ring->bytes);
	ring->read = NULL;
}

/*
 * Reads a BPF ring buffer. libbpf's reader gives room back after every record, which costs the
 * traced program a cache miss at its next one.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct bpf_ring {
	uint64_t *read;		 /* how far it was read; NULL until it is mapped */
	const uint64_t *written; /* the records follow this page, twice over */
	size_t bytes;
};

typedef void bpf_record_function(void *context, const void *record, size_t size);

int bpf_ring_map(struct bpf_ring *ring, int map_fd);
/* Gives out the records that are there now, up to `limit`. Returns whether many more wait. */
bool bpf_ring_read(const struct bpf_ring *ring, size_t limit, bpf_record_function *take,
		   void *context);
uint64_t bpf_ring_used_bytes(const struct bpf_ring *ring);
void bpf_ring_unmap(struct bpf_ring *ring);

/* Reads one thread's ring. */
#pragma once

#include "source/calls/read/nester.h"

enum {
	RING_HOLE_LIMIT = 16
};

/* A ring that a thread owns. The ids are as the recorder sees them. */
struct ring {
	struct rt_ring *shared;
	struct cell *cells;
	uint32_t index, shift; /* it has 1 << shift bytes */
	int fd;		       /* through which its pages are given back; or -1 */
	uint64_t file_offset;
	pid_t pid, tid;
	uint64_t position, trimmed_position, granule_started_ns, lap_started_ns;
	uint64_t holes[RING_HOLE_LIMIT]; /* cells that were passed over while unwritten */
	size_t hole_count;
	bool is_draining, was_active, laps_quickly;
	bool is_in_crowd; /* of so many that only the quickest keep their pages */
	struct nester *nester;
	uint64_t goroutine_id;
	struct heap_thread *heap_thread; /* if set, it takes the cells in the nester's place */
	/* Under a memory limit. See allowance.c. */
	uint64_t bound, freed_position, paid_position, demand_bytes, demand_position;
	bool is_exempt;
};

/* Returns how many bytes were read. With `is_final`, the thread will write no more. */
uint64_t ring_drain(struct ring *ring, uint64_t until_ns, bool is_final);
/* Gives back the pages that were read last, and the memory of the open chunk, which ends. */
void ring_trim(struct ring *ring);
/*
 * Lets the thread write this far ahead of what has been read, and gives back the pages behind; or,
 * with 0, lets it use the whole ring. With `pays`, the pages ahead are charged to the recorder.
 */
void ring_set_window(struct ring *ring, uint64_t bytes, bool pays);
void ring_wake_owner(const struct ring *ring);
/* The time of the next cell, or UINT64_MAX if there is none yet. */
uint64_t ring_next_ns(const struct ring *ring);
/* Gives the pages of a range of the ring back to the system. */
void ring_discard(const struct ring *ring, uint64_t offset, uint64_t size);

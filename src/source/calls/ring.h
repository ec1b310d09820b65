/* Reads one thread's ring. */
#pragma once

#include "source/calls/arena.h"

/* Returns how many bytes were read. With `is_final`, the thread will write no more. */
uint64_t ring_drain(struct arena *arena, struct ring *ring, uint64_t until_ns, bool is_final);

/* The time of the next cell, or UINT64_MAX if there is none yet. */
uint64_t ring_next_ns(const struct arena *arena, const struct ring *ring);
/* Gives the pages of a range of the ring back to the system. */
void ring_discard(const struct arena *arena, uint32_t index, uint64_t offset, uint64_t size);

uint64_t ring_file_offset(uint32_t index);

/* Turns the calls of allocators in one thread's ring into changes of the heap. */
#pragma once

#include "source/calls/read/nester.h"

/* As in struct ring, which must outlast the thread. */
struct heap_ring {
	struct rt_ring *shared;
	struct nester *nester;
	pid_t pid, tid;
	int fd;
};

struct heap_thread *heap_thread_create(struct heap *heap, const struct heap_ring *ring);
void heap_thread_destroy(struct heap_thread *thread);

/* As nester_take(). */
size_t heap_thread_take(struct heap_thread *thread, const struct cell *cells, size_t count,
			uint8_t lap, uint64_t until_ns);
/* All that the thread had written by this time has been taken. */
void heap_thread_catch_up(struct heap_thread *thread, uint64_t ticks);
/* Answers the thread, if it waits for an unwind rule. */
void heap_thread_answer(struct heap_thread *thread);

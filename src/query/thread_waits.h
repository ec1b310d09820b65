/* The times at which one thread went to sleep and was woken, with nothing else about them. */
#pragma once

#include "store/reader.h"

struct thread_wait {
	uint64_t start_ns, woken_ns, end_ns;
	uint32_t waker_tid; /* or 0 */
	uint16_t state;
	bool is_in_poll;
};

struct thread_waits {
	ARRAY(struct thread_wait) list; /* in order */
};

/* A new task's time before its first run counts as a wait, which its creator ended. */
struct thread_waits thread_waits_load(struct store_reader *reader, const struct task_chunks *chunks,
				      uint64_t from_ns, uint64_t to_ns);
/* Sets is_in_poll, which takes a pass over the thread's syscalls. */
void thread_waits_find_polls(struct thread_waits *waits, struct store_reader *reader,
			     const struct task_chunks *chunks);

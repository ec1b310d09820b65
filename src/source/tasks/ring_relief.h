/*
 * Reads a BPF ring, with a thread that empties it into memory while the recorder is busy with
 * something long, such as planning a library. A server's requests would fill it in a fraction of a
 * second.
 */
#pragma once

#include <pthread.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "kernel/bpf_ring.h"

/* Set the ring and the lock, and leave the rest zero. It must not move once its thread runs. */
struct ring_relief {
	const struct bpf_ring *ring;
	pthread_mutex_t lock;
	pthread_t thread;
	struct buffer saved, taken;
	struct cursor unread; /* of those taken */
	uint32_t is_stopped;
	bool is_running;
};

/* It does nothing if the thread runs already, or cannot be started. */
void ring_relief_start(struct ring_relief *relief);
/* As bpf_ring_read(), but first for the records that the thread has saved. */
bool ring_relief_read(struct ring_relief *relief, size_t limit, bpf_record_function *take,
		      void *context);
/* What is unread is thrown away. */
void ring_relief_free(struct ring_relief *relief);

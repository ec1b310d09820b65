#include "source/tasks/ring_relief.h"

#include "base/duration.h"
#include "base/thread.h"
#include "kernel/futex.h"

#define POLL_NS (20 * NS_PER_MS)

enum {
	/* Past this, the ring fills and the kernel counts the loss. */
	SAVED_LIMIT_BYTES = 128 << 20,
	/* It steps in when such a part of the ring is in use. */
	FRACTION = 6,
	ALIGNMENT = sizeof(uint64_t)
};

static void save(void *saved, const void *record, size_t size)
{
	buffer_put(saved, &(uint64_t){ size }, sizeof(uint64_t));
	buffer_put(saved, record, size);
	buffer_put(saved, &(uint64_t){ 0 }, ROUND_UP(size, ALIGNMENT) - size);
}

static void *run(void *context)
{
	struct ring_relief *relief = context;

	while (!__atomic_load_n(&relief->is_stopped, __ATOMIC_ACQUIRE)) {
		if (bpf_ring_used_bytes(relief->ring) > relief->ring->bytes / FRACTION) {
			pthread_mutex_lock(&relief->lock);
			if (relief->saved.size < SAVED_LIMIT_BYTES)
				bpf_ring_read(relief->ring, SIZE_MAX, save, &relief->saved);
			pthread_mutex_unlock(&relief->lock);
		}
		futex_wait_any(&(struct futex_watch){ &relief->is_stopped, 0 }, 1, POLL_NS);
	}
	return NULL;
}

void ring_relief_start(struct ring_relief *relief)
{
	relief->is_running = relief->is_running || thread_start(&relief->thread, run, relief) == 0;
}

bool ring_relief_read(struct ring_relief *relief, size_t limit, bpf_record_function *take,
		      void *context)
{
	if (!cursor_left(&relief->unread)) {
		pthread_mutex_lock(&relief->lock);
		buffer_free(&relief->taken);
		relief->taken = relief->saved;
		relief->saved = (struct buffer){ 0 };
		relief->unread = cursor_over(relief->taken.data, relief->taken.size);

		const bool has_more =
			relief->taken.size || bpf_ring_read(relief->ring, limit, take, context);

		pthread_mutex_unlock(&relief->lock);
		return has_more;
	}
	for (; limit && cursor_left(&relief->unread); limit--) {
		const uint64_t size = cursor_unsigned(&relief->unread, sizeof(size));

		take(context, cursor_take(&relief->unread, ROUND_UP(size, ALIGNMENT)).at, size);
	}
	return true;
}

void ring_relief_free(struct ring_relief *relief)
{
	if (relief->is_running) {
		__atomic_store_n(&relief->is_stopped, 1, __ATOMIC_RELEASE);
		futex_wake(&relief->is_stopped);
		pthread_join(relief->thread, NULL);
	}
	buffer_free(&relief->saved);
	buffer_free(&relief->taken);
	relief->is_running = false;
	relief->unread = (struct cursor){ 0 };
}

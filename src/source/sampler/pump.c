#include "source/sampler/pump.h"

#include "base/duration.h"
#include "base/thread.h"
#include "event/clock.h"
#include "kernel/futex.h"
#include "source/sampler/mappings.h"
#include "source/sampler/sample.h"

/* How long after its time a record may still be on its way into a ring. */
#define SETTLING_NS NS_PER_MS
#define POLL_NS (5 * NS_PER_MS)

enum {
	QUEUE_LIMIT_BYTES = 128 << 20
}; /* past this, the rings fill and the kernel counts the loss */

struct pump {
	struct counter_rings *rings;
	const struct perf_session *session;
	clockid_t clock;
	int64_t behind_ns;
	pthread_t thread;
	pthread_mutex_t lock;
	struct buffer queue, taken;
	struct cursor unread; /* of those taken */
	struct map opened;    /* the versions of files that have been passed on */
	uint32_t is_stopped;
};

/* It follows the id, the address and the task in a sample. Other records end with it, a CPU and an
 * id. */
static uint64_t time_of(struct cursor record)
{
	const size_t word = sizeof(uint64_t), size = cursor_left(&record);
	const bool is_sample = perf_record_header(&record).type == PERF_RECORD_SAMPLE;

	cursor_take(&record, is_sample ? 3 * word : size - 4 * word);
	return cursor_unsigned(&record, word);
}

/* A sample ends with the room for its stack, that stack, how much of the room it fills, and any
 * registers. */
static void put_trimmed(struct pump *pump, struct cursor record)
{
	struct cursor body = record;
	struct perf_sample sample;

	if (perf_record_header(&body).type != PERF_RECORD_SAMPLE ||
	    !perf_sample_read(&sample, pump->session, PERF_RECORD_SAMPLE, body) ||
	    !cursor_left(&sample.stack.memory)) {
		buffer_put_sized(&pump->queue, record.at, cursor_left(&record));
		return;
	}

	const uint64_t used = cursor_left(&sample.stack.memory),
		       before = (size_t)(sample.stack.memory.at - record.at) - sizeof(used);

	buffer_put_varint(&pump->queue,
			  before + used + 2 * sizeof(used) + cursor_left(&sample.registers));
	buffer_put(&pump->queue, record.at, before);
	buffer_put(&pump->queue, &used, sizeof(used));
	buffer_put(&pump->queue, sample.stack.memory.at, used);
	buffer_put(&pump->queue, &used, sizeof(used));
	buffer_put(&pump->queue, sample.registers.at, cursor_left(&sample.registers));
}

static uint64_t now_of(const struct pump *pump)
{
	return clock_read_ns(pump->clock) - (uint64_t)pump->behind_ns;
}

/* The reader may be busy with debug information for long enough to find a file gone. */
static void put_file(struct pump *pump, struct cursor record)
{
	struct mapping mapping;
	uint32_t pid;

	if (!mappings_read(record, &pid, &mapping))
		return;

	const uint64_t time_ns = time_of(record), now_ns = now_of(pump);
	struct early_file file = early_file_open(&pump->session->space_options, pid, &mapping,
						 now_ns - MIN(time_ns, now_ns));

	if (file.fd && map_get(&pump->opened, file.version)) {
		close(file.fd);
		file.fd = 0;
	}
	map_put(&pump->opened, file.version, pump);
	buffer_put_varint(&pump->queue, file.version);
	buffer_put_varint(&pump->queue, (uint64_t)file.fd);
}

/* A sample needs the mappings that other CPUs told of. */
static void pull(struct pump *pump, uint64_t until_ns)
{
	while (pump->queue.size < QUEUE_LIMIT_BYTES) {
		struct perf_ring *earliest = NULL;
		struct cursor record, first = { 0 };

		ARRAY_EACH(ring, pump->rings->mapped) {
			if (perf_ring_peek(&ring->ring, &record) &&
			    (!earliest || time_of(record) < time_of(first))) {
				earliest = &ring->ring;
				first = record;
			}
		}
		if (!earliest || time_of(first) > until_ns)
			return;
		put_trimmed(pump, first);
		put_file(pump, first);
		perf_ring_drop(earliest, first);
	}
}

static void *run(void *context)
{
	struct pump *pump = context;

	while (!__atomic_load_n(&pump->is_stopped, __ATOMIC_ACQUIRE)) {
		pthread_mutex_lock(&pump->lock);
		pull(pump, now_of(pump) - SETTLING_NS);
		pthread_mutex_unlock(&pump->lock);
		futex_wait_any(&(struct futex_watch){ &pump->is_stopped, 0 }, 1, POLL_NS);
	}
	return NULL;
}

int pump_start(struct counter_rings *rings, const struct perf_session *session, clockid_t clock,
	       int64_t behind_ns, struct pump **out)
{
	struct pump *pump = memory_copy(&(struct pump){ rings, session, clock, behind_ns,
							.lock = PTHREAD_MUTEX_INITIALIZER },
					sizeof(*pump));
	const int result = thread_start(&pump->thread, run, pump);

	if (result < 0)
		free(pump);
	else
		*out = pump;
	return result;
}

bool pump_next(struct pump *pump, struct address_spaces *spaces, struct cursor *record)
{
	struct mapping mapping;
	uint32_t pid;

	if (!cursor_left(&pump->unread)) {
		const struct buffer spent = { pump->taken.data, 0, pump->taken.capacity };

		pthread_mutex_lock(&pump->lock);
		if (pump->is_stopped)
			pull(pump, UINT64_MAX);
		pump->taken = pump->queue;
		pump->queue = spent;
		pthread_mutex_unlock(&pump->lock);
		pump->unread = cursor_over(pump->taken.data, pump->taken.size);
	}
	*record = cursor_sized(&pump->unread);
	if (mappings_read(*record, &pid, &mapping)) {
		const uint64_t version = cursor_varint(&pump->unread);
		const int fd = (int)cursor_varint(&pump->unread);

		address_spaces_take(spaces, &mapping, (struct early_file){ version, fd });
	}
	return cursor_left(record);
}

void pump_lock(struct pump *pump)
{
	pthread_mutex_lock(&pump->lock);
}

void pump_unlock(struct pump *pump)
{
	pthread_mutex_unlock(&pump->lock);
}

void pump_stop(struct pump *pump)
{
	__atomic_store_n(&pump->is_stopped, 1, __ATOMIC_RELEASE);
	futex_wake(&pump->is_stopped);
	pthread_join(pump->thread, NULL);
}

void pump_destroy(struct pump *pump)
{
	if (!pump)
		return;
	buffer_free(&pump->queue);
	buffer_free(&pump->taken);
	map_free(&pump->opened, NULL);
	free(pump);
}

#include "source/collect/ticker.h"

#include "base/duration.h"
#include "base/thread.h"
#include "event/clock.h"
#include "kernel/futex.h"

enum {
	QUEUE_LIMIT_BYTES = 64 << 20
};

struct queue {
	struct buffer readings;
	uint64_t missed_ticks, first_missed_ns, last_missed_ns;
};

struct lane {
	const struct module_type *type;
	struct polled module;
	struct series_writer series;
	uint64_t interval_ns, due_ns;
	size_t limit_bytes;
	struct queue queue; /* under the lock */
};

struct ticker {
	struct pipeline *pipeline;
	struct lane lanes[MODULE_COUNT];
	size_t count;
	pthread_t thread;
	pthread_mutex_t lock;
	uint32_t is_running;
};

struct ticker *ticker_create(struct pipeline *pipeline)
{
	return memory_copy(&(struct ticker){ pipeline, .lock = PTHREAD_MUTEX_INITIALIZER },
			   sizeof(struct ticker));
}

static uint64_t interval_of(const struct collect_config *config, enum collect_module module)
{
	const bool has_peers = module == MODULE_NET && (config->net.scopes >> NET_PEER & 1);

	return NS_PER_S / MAX(config->modules[module].frequency,
			      has_peers ? MAX(config->net.peer_frequency, 1) : 1);
}

static void free_lane(struct lane *lane)
{
	lane->type->destroy(&lane->module);
	free(lane->module.state);
	buffer_free(&lane->module.readings);
	buffer_free(&lane->queue.readings);
	series_free(&lane->series);
}

int ticker_add(struct ticker *ticker, const struct module_type *type, struct polled given,
	       struct error *error)
{
	struct lane *lane = &ticker->lanes[ticker->count];

	*lane = (struct lane){ type,
			       given,
			       { ticker->pipeline, module_names[type->id] },
			       interval_of(given.config, type->id),
			       .limit_bytes = type->id == MODULE_COUNTERS
						      ? given.config->modules[type->id].ringbuf
						      : QUEUE_LIMIT_BYTES };

	const int result = type->start(&lane->module, error);

	if (result < 0)
		free_lane(lane);
	else
		ticker->count++;
	return result;
}

static void read_lane(struct ticker *ticker, struct lane *lane, uint64_t now_ns, bool is_last)
{
	struct buffer *readings = &lane->module.readings;

	lane->type->read(&lane->module, now_ns, is_last);
	lane->module.read_ns = now_ns;
	pthread_mutex_lock(&ticker->lock);
	buffer_put(&lane->queue.readings, readings->data, readings->size);
	pthread_mutex_unlock(&ticker->lock);
	readings->size = 0;
}

/* A tick that finds the queue full reads nothing, so the next covers its time. */
static void tick(struct ticker *ticker, struct lane *lane, uint64_t now_ns)
{
	struct queue *queue = &lane->queue;

	pthread_mutex_lock(&ticker->lock);

	const bool is_full = queue->readings.size >= lane->limit_bytes;

	if (is_full) {
		queue->first_missed_ns = queue->missed_ticks++ ? queue->first_missed_ns : now_ns;
		queue->last_missed_ns = now_ns;
	}
	pthread_mutex_unlock(&ticker->lock);
	if (!is_full)
		read_lane(ticker, lane, now_ns, false);
	lane->due_ns = now_ns - (now_ns - lane->due_ns) % lane->interval_ns + lane->interval_ns;
}

static void *run(void *context)
{
	struct ticker *ticker = context;

	while (__atomic_load_n(&ticker->is_running, __ATOMIC_ACQUIRE)) {
		struct lane *next = ticker->lanes;
		const uint64_t now_ns = clock_now_ns();

		for (size_t i = 1; i < ticker->count; i++)
			next = ticker->lanes[i].due_ns < next->due_ns ? &ticker->lanes[i] : next;
		if (now_ns >= next->due_ns)
			tick(ticker, next, now_ns);
		else
			futex_wait_any(&(struct futex_watch){ &ticker->is_running, true }, 1,
				       next->due_ns - now_ns);
	}
	return NULL;
}

int ticker_start(struct ticker *ticker, uint64_t now_ns, struct error *error)
{
	if (!ticker->count)
		return 0;
	for (struct lane *lane = ticker->lanes; lane < ticker->lanes + ticker->count; lane++) {
		lane->module.read_ns = now_ns;
		lane->due_ns = now_ns + lane->interval_ns;
	}
	ticker->is_running = true;

	const int result = thread_start(&ticker->thread, run, ticker);

	if (result == 0)
		return 0;
	ticker->is_running = false;
	return error_system(error, -result, "cannot start a thread");
}

static void tell_missed(const struct lane *lane, const struct queue *queue)
{
	SCOPED char *what = string_format("ticks of %s", module_names[lane->type->id]);
	const struct event loss = event_loss(
		0, queue->first_missed_ns, queue->last_missed_ns - queue->first_missed_ns,
		queue->missed_ticks, what,
		lane->type->id == MODULE_COUNTERS
			? "its ringbuf was full; the next point covers their time"
			: "the recorder fell behind; the next point covers their time");

	pipeline_event(lane->series.pipeline, &loss);
}

void ticker_drain(struct ticker *ticker)
{
	for (struct lane *lane = ticker->lanes; lane < ticker->lanes + ticker->count; lane++) {
		pthread_mutex_lock(&ticker->lock);

		struct queue taken = lane->queue;

		lane->queue = (struct queue){ 0 };
		pthread_mutex_unlock(&ticker->lock);
		readings_write(&taken.readings, &lane->series);
		buffer_free(&taken.readings);
		if (taken.missed_ticks)
			tell_missed(lane, &taken);
		if (lane->type->drain)
			lane->type->drain(&lane->module, ticker->pipeline);
	}
}

static void end_thread(struct ticker *ticker)
{
	if (!__atomic_exchange_n(&ticker->is_running, false, __ATOMIC_RELEASE))
		return;
	futex_wake(&ticker->is_running);
	pthread_join(ticker->thread, NULL);
}

void ticker_stop(struct ticker *ticker)
{
	end_thread(ticker);
	for (struct lane *lane = ticker->lanes; lane < ticker->lanes + ticker->count; lane++)
		read_lane(ticker, lane, clock_now_ns(), true);
	ticker_drain(ticker);
}

void ticker_destroy(struct ticker *ticker)
{
	if (!ticker)
		return;
	end_thread(ticker);
	for (size_t i = 0; i < ticker->count; i++)
		free_lane(&ticker->lanes[i]);
	free(ticker);
}

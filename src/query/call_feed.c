#include "query/call_feed.h"

#include <errno.h>
#include <semaphore.h>

#include "base/thread.h"

enum {
	LOADS = 8,
	LOAD_CALLS = 4096,
	/* Fewer calls than this are given at once. */
	CALLS_BEFORE_THREAD = 1 << 16,
	/* So that the thread sees a stop, also where few calls are wanted. */
	BATCHES_PER_LOAD = 64
};

struct call_feed {
	struct store_reader *reader, *split;
	const struct task_chunks *chunks;
	struct call_scan *scan;
	size_t given, taken_loads;
	ARRAY(struct whole_call) loads[LOADS]; /* an empty one is the last */
	sem_t filled, emptied;
	pthread_t thread;
	int cpu; /* on which the last load was asked for */
	bool may_run_ahead, is_ahead, is_stopped, has_ended;
};

struct call_feed *call_feed_open(struct store_reader *reader, const struct task_chunks *chunks,
				 enum call_class class, const struct call_query *query)
{
	struct call_feed *feed = memory_zeroed(1, sizeof(*feed));

	feed->reader = reader;
	feed->chunks = chunks;
	feed->scan = call_scan_open(reader, chunks, class, query);
	feed->may_run_ahead = !query->wants_values;
	return feed;
}

static void await(sem_t *semaphore)
{
	while (sem_wait(semaphore) < 0 && errno == EINTR)
		continue;
}

static void *run_ahead(void *context)
{
	struct call_feed *feed = context;
	const struct whole_call *calls;

	for (size_t index = 0, count = 1; count; index++) {
		__typeof__(&feed->loads[0]) load = &feed->loads[index % LOADS];

		await(&feed->emptied);
		load->count = 0;
		for (size_t i = 0; i < BATCHES_PER_LOAD && load->count < LOAD_CALLS &&
				   !__atomic_load_n(&feed->is_stopped, __ATOMIC_RELAXED) &&
				   (count = call_scan_next(feed->scan, &calls));
		     i++) {
			memcpy(ARRAY_RESERVE(*load, load->count + count) + load->count, calls,
			       count * sizeof(*calls));
			load->count += count;
		}
		count = load->count;
		sem_post(&feed->filled);
	}
	return NULL;
}

static void start_thread(struct call_feed *feed)
{
	feed->may_run_ahead = false;
	feed->cpu = -1;
	sem_init(&feed->filled, 0, 0);
	sem_init(&feed->emptied, 0, LOADS - 1);
	call_scan_use_reader(feed->scan, feed->split = store_reader_split(feed->reader));
	feed->is_ahead = thread_start(&feed->thread, run_ahead, feed) == 0;
}

size_t call_feed_next(struct call_feed *feed, const struct whole_call **calls)
{
	if (feed->may_run_ahead && feed->given >= CALLS_BEFORE_THREAD)
		start_thread(feed);
	if (!feed->is_ahead) {
		const size_t count = call_scan_next(feed->scan, calls);

		feed->given += count;
		return count;
	}
	if (feed->has_ended)
		return 0;
	if (feed->cpu != sched_getcpu())
		thread_keep_apart(feed->thread);
	feed->cpu = sched_getcpu();
	sem_post(&feed->emptied);
	await(&feed->filled);

	__typeof__(&feed->loads[0]) load = &feed->loads[feed->taken_loads++ % LOADS];

	*calls = load->items;
	if (!(feed->has_ended = !load->count))
		store_reader_show_progress(feed->reader,
					   load->items->end_ns - feed->chunks->first_ns,
					   feed->chunks->last_ns - feed->chunks->first_ns + 1);
	return load->count;
}

void call_feed_close(struct call_feed *feed)
{
	if (!feed)
		return;
	if (feed->is_ahead) {
		__atomic_store_n(&feed->is_stopped, true, __ATOMIC_RELAXED);
		sem_post(&feed->emptied);
		sem_post(&feed->emptied);
		pthread_join(feed->thread, NULL);
	}
	call_scan_close(feed->scan);
	if (feed->split)
		store_reader_rejoin(feed->reader, feed->split);
	for (size_t i = 0; i < LOADS; i++)
		free(feed->loads[i].items);
	free(feed);
}

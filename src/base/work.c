#include "base/work.h"

#include <sched.h>
#include <stdbool.h>

#include "base/memory.h"
#include "base/thread.h"

enum {
	JOBS_AHEAD = 2 * WORKER_LIMIT
};

struct crew {
	const struct work *work;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	size_t started, taken, workers;
	bool is_done[JOBS_AHEAD];
};

/* Call it with the lock. Returns false if no job may start now. */
static bool run_next(struct crew *crew, size_t worker)
{
	const size_t job = crew->started;

	if (job == MIN(crew->work->job_count, crew->taken + JOBS_AHEAD))
		return false;
	crew->started++;
	pthread_mutex_unlock(&crew->lock);
	crew->work->run(crew->work->context, job, worker);
	pthread_mutex_lock(&crew->lock);
	crew->is_done[job % JOBS_AHEAD] = true;
	pthread_cond_broadcast(&crew->changed);
	return true;
}

static void *help(void *context)
{
	struct crew *crew = context;

	pthread_mutex_lock(&crew->lock);
	for (const size_t worker = ++crew->workers; crew->started < crew->work->job_count;)
		if (!run_next(crew, worker))
			pthread_cond_wait(&crew->changed, &crew->lock);
	pthread_mutex_unlock(&crew->lock);
	return NULL;
}

static size_t usable_cpus(void)
{
	cpu_set_t cpus;

	return sched_getaffinity(0, sizeof(cpus), &cpus) < 0 ? 1 : (size_t)CPU_COUNT(&cpus);
}

void work_run(const struct work *work)
{
	struct crew crew = { work, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER };
	const size_t cpus = usable_cpus(), wanted = MIN(MIN(cpus, WORKER_LIMIT), work->job_count);
	pthread_t helpers[WORKER_LIMIT];
	size_t count = 0;

	while (count + 1 < wanted && thread_start(&helpers[count], help, &crew) == 0)
		thread_keep_apart(helpers[count++]);
	pthread_mutex_lock(&crew.lock);
	while (crew.taken < work->job_count) {
		if (crew.is_done[crew.taken % JOBS_AHEAD]) {
			pthread_mutex_unlock(&crew.lock);
			work->take(work->context, crew.taken);
			pthread_mutex_lock(&crew.lock);
			crew.is_done[crew.taken++ % JOBS_AHEAD] = false;
			pthread_cond_broadcast(&crew.changed);
		} else if (!run_next(&crew, 0)) {
			pthread_cond_wait(&crew.changed, &crew.lock);
		}
	}
	pthread_mutex_unlock(&crew.lock);
	while (count)
		pthread_join(helpers[--count], NULL);
}

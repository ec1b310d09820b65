/* Runs jobs on all the CPUs, and hands their results to the calling thread in order. */
#pragma once

#include <stddef.h>

enum {
	WORKER_LIMIT = 16
};

struct work {
	size_t job_count;
	void *context;
	/* No two jobs that run at once have the same `worker`, which is below WORKER_LIMIT. */
	void (*run)(void *context, size_t job, size_t worker);
	void (*take)(void *context, size_t job);
};

/* Only a few jobs run ahead of the one that is taken, so their results need little memory. */
void work_run(const struct work *work);

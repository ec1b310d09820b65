#include "base/thread.h"

#include <signal.h>

int thread_start(pthread_t *thread, void *(*run)(void *), void *context)
{
	sigset_t all, before;

	sigfillset(&all);
	sigdelset(&all, SIGBUS); /* see kernel/cut_files.h */
	pthread_sigmask(SIG_SETMASK, &all, &before);

	const int result = -pthread_create(thread, NULL, run, context);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return result;
}

void thread_keep_apart(pthread_t thread)
{
	const int own = sched_getcpu();
	cpu_set_t others;

	if (own < 0 || sched_getaffinity(0, sizeof(others), &others) < 0)
		return;
	CPU_CLR((size_t)own, &others);
	pthread_setaffinity_np(thread, sizeof(others), &others);
}

/* 200 threads each go 100 frames deep, where they make 8 bursts of calls with a rest after each. */
#include "case.h"

#include <pthread.h>
#include <unistd.h>

enum {
	THREADS = 200
};

static pthread_barrier_t all;
static volatile long sink;

TRACED void leaf(void)
{
	sink++;
}

TRACED void descend(long depth, long calls)
{
	if (depth > 1)
		descend(depth - 1, calls);
	for (int burst = 0; depth == 1 && burst < 8; burst++) {
		for (long i = 0; i < calls; i++)
			leaf();
		pthread_barrier_wait(&all);
		usleep(20000);
	}
	sink++;
}

/* The bursts differ in length, so that they end all over a page of the ring. */
TRACED void *work(void *index)
{
	descend(100, 1000 + (long)index);
	return NULL;
}

int main(void)
{
	pthread_t threads[THREADS];

	pthread_barrier_init(&all, NULL, THREADS);
	for (long i = 0; i < THREADS; i++)
		CHECK(pthread_create(&threads[i], NULL, work, (void *)i) == 0);
	for (long i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	return 0;
}

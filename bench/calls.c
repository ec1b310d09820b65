/* usage: calls COUNT THREADS. Each thread makes COUNT calls, of three tiny functions. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define TRACED __attribute__((noipa))

enum {
	THREAD_LIMIT = 16
};

static long count;

/* The constants make these long enough for uftrace to patch. */
static TRACED long add(long x)
{
	return x + 1000;
}

static TRACED long twice(long x)
{
	return x * 2 + 1000;
}

static TRACED long both(long x)
{
	return add(x) ^ twice(x);
}

static TRACED void *work(void *result)
{
	long sum = 0;

	for (long i = 0; i < count / 3; i++)
		sum += both(i);
	*(long *)result = sum;
	return NULL;
}

int main(int argc, char **argv)
{
	const long threads = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
	pthread_t handles[THREAD_LIMIT];
	long results[THREAD_LIMIT];

	if (threads < 1 || threads > THREAD_LIMIT)
		return 2;
	count = strtol(argv[1], NULL, 10);
	for (long i = 1; i < threads; i++)
		pthread_create(&handles[i], NULL, work, &results[i]);
	work(&results[0]);
	for (long i = 1; i < threads; i++)
		pthread_join(handles[i], NULL);
	printf("%ld\n", results[0]);
	return 0;
}

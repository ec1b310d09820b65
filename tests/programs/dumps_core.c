/* Crashes in a function's first instruction, while other threads make calls. */
#include "case.h"

#include <pthread.h>
#include <unistd.h>

static int started;

TRACED int leaf(int x)
{
	return x + 1;
}

TRACED void *worker(void *unused)
{
	for (int calls = 0;; calls = leaf(calls))
		if (calls == 1000)
			__atomic_fetch_add(&started, 1, __ATOMIC_SEQ_CST);
}

TRACED int crash(const int *address)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.*): the fault is the case under test */
	return *address;
}

TRACED int outer(void)
{
	return crash(NULL) + 1;
}

int main(void)
{
	pthread_t thread;

	for (int i = 0; i < 8; i++)
		pthread_create(&thread, NULL, worker, NULL);
	while (__atomic_load_n(&started, __ATOMIC_SEQ_CST) < 8)
		usleep(1000);
	return outer() + 1;
}

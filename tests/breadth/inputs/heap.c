/* Threads allocate and free blocks of many sizes, and check what they wrote. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	THREADS = 3,
	SLOTS = 512
};

__attribute__((noinline)) static unsigned char *renew(unsigned char *old, unsigned number)
{
	unsigned char *block = realloc(old, 1 + number * 7919 % (number % 64 ? 500 : 70000));

	if (!block)
		abort();
	block[0] = (unsigned char)number;
	return block;
}

static void *churn(void *total)
{
	unsigned char *slots[SLOTS] = { 0 };

	for (unsigned i = 0; i < 100000; i++) {
		unsigned char **slot = &slots[i * 31 % SLOTS];

		*(long *)total += *slot ? **slot : 0;
		*slot = renew(*slot, i);
	}
	for (int i = 0; i < SLOTS; i++)
		free(slots[i]);
	return NULL;
}

int main(void)
{
	pthread_t threads[THREADS];
	long totals[THREADS] = { 0 };

	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, churn, &totals[i]);
	for (int i = 0; i < THREADS; i++) {
		pthread_join(threads[i], NULL);
		printf("%ld\n", totals[i]);
	}
	return 0;
}

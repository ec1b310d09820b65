/* Prints the nanoseconds that two reads of the TSC take: the least that timing a call can cost. */
#include <stdio.h>
#include <time.h>
#include <x86intrin.h>

int main(void)
{
	enum {
		PAIRS = 10000000
	};
	volatile unsigned long long sink;
	struct timespec start, end;

	clock_gettime(CLOCK_MONOTONIC, &start);
	for (int i = 0; i < PAIRS; i++) {
		sink = __rdtsc();
		sink = __rdtsc();
	}
	clock_gettime(CLOCK_MONOTONIC, &end);
	(void)sink;
	printf("%f\n",
	       ((double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec)) /
		       PAIRS);
	return 0;
}

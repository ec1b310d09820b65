/* usage: spans COUNT [wait]. Prints the nanoseconds of one turn of a loop that holds an empty span.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#include <weft.h>

#ifdef LTTNG
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "spans_lttng.h"
#endif

static double now_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(int argc, char **argv)
{
	const long count = strtol(argv[1], NULL, 10);

	while (argc > 2 && !weft_is_enabled(WEFT_ERROR, "bench", ""))
		usleep(1000);

	const double start_ns = now_ns();

	for (long i = 0; i < count; i++) {
#ifdef LTTNG
		lttng_ust_tracepoint(bench, begin);
		lttng_ust_tracepoint(bench, end);
#else
		WEFT_SPAN(WEFT_INFO, "bench", "span");
		__asm__ volatile("" ::: "memory");
#endif
	}
	printf("%f\n", (now_ns() - start_ns) / (double)count);
	return 0;
}

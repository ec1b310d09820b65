/*
 * usage: busy THREADS CALLS. Prints "ready". For each byte on standard input, each thread calls
 * leaf CALLS times, and the program prints "done". With CALLS of 0 the threads never stop.
 */
#include "case.h"

#include <pthread.h>
#include <unistd.h>

static long calls;

TRACED long leaf(long x)
{
	BUSY();
	return x + 1;
}

TRACED void *worker(void *unused)
{
	for (long i = 0, sum = 0; !calls || i < calls; i++)
		CHECK((sum = leaf(sum)) == i + 1);
	return unused;
}

TRACED void round_of(long threads)
{
	pthread_t *handles = calloc((size_t)threads, sizeof(*handles));

	for (long i = 0; i < threads; i++)
		CHECK(pthread_create(&handles[i], NULL, worker, NULL) == 0);
	for (long i = 0; calls && i < threads; i++)
		pthread_join(handles[i], NULL);
	free(handles);
}

TRACED int next_byte(void)
{
	char byte;
	const ssize_t size = read(STDIN_FILENO, &byte, 1);

	CHECK(size >= 0);
	return size == 1;
}

int main(int argc, char **argv)
{
	CHECK(argc == 3);
	calls = strtol(argv[2], NULL, 10);
	setvbuf(stdout, NULL, _IOLBF, 0);
	puts("ready");
	while (next_byte()) {
		round_of(strtol(argv[1], NULL, 10));
		puts("done");
	}
	return 0;
}

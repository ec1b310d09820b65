/*
 * usage: dispatch ROUNDS. An interpreter's loop, whose returns are hot for the sake of rare
 * functions, and a handler that is hot and once slow.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define APART __attribute__((noipa))

static volatile long sink;

APART long release(long x)
{
	return x * 3 + 1;
}

/* It jumps to a hot function, and so ends at that one's return. */
APART long rare_jumper(long x)
{
	sink = x;
	return release(x + 1);
}

APART long add(long x)
{
	return x + 7;
}

/* It jumps into libc, and so its end is seen after the call through a pointer. */
APART long rare_operation(long x)
{
	sink = x;
	return strtol("12", NULL, 10);
}

static long (*volatile operations[])(long) = { add, release, rare_operation };

APART long handle(long x, int is_slow)
{
	for (int i = 0; i < 2000; i++)
		x = release(operations[i & 1](x));
	if (is_slow)
		usleep(50000);
	sink = x;
	return x;
}

int main(int count, char **words)
{
	const long rounds = count > 1 ? strtol(words[1], NULL, 10) : 0;
	long x = 0;

	for (long i = 0; i < rounds; i++) {
		x = handle(x, i == rounds - 10);
		if (i % 1000 == 0)
			x += rare_jumper(x) + operations[2](x);
	}
	printf("%ld\n", x);
	return 0;
}

/*
 * usage: shares. Functions of known cost, which says how long each part was on a CPU, in
 * nanoseconds. `light` and `triple` are hot, and the second does three times the work.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define APART __attribute__((noipa))
#define STEPS(count)                                                                               \
	for (long i = 0; i < (count); i++) {                                                       \
		x = x * 2654435761U + 1;                                                           \
		__asm__ volatile("" : "+r"(x));                                                    \
	}

APART unsigned tiny(unsigned x)
{
	return x * 2654435761U + 1;
}

APART unsigned chatty(unsigned x)
{
	for (int i = 0; i < 5000000; i++)
		x = tiny(x);
	return x;
}

APART unsigned heavy(unsigned x)
{
	STEPS(100000000)
	return x;
}

APART unsigned light(unsigned x)
{
	STEPS(40)
	return x;
}

APART unsigned triple(unsigned x)
{
	STEPS(120)
	return x;
}

APART unsigned mixed(unsigned x)
{
	for (int i = 0; i < 3000000; i++)
		x = triple(light(x));
	return x;
}

/* Unlike the thread's CPU clock, this counts the time that a hypervisor takes, as weft does. */
static long cpu_ns(void)
{
	FILE *file = fopen("/proc/thread-self/schedstat", "r");
	struct timespec now;
	char line[64], *ready;

	if (!file || !fgets(line, sizeof(line), file))
		exit(1);
	fclose(file);
	clock_gettime(CLOCK_MONOTONIC, &now);
	strtol(line, &ready, 10);
	return now.tv_sec * 1000000000 + now.tv_nsec - strtol(ready, NULL, 10);
}

int main(void)
{
	const struct {
		const char *name;
		unsigned (*run)(unsigned);
	} parts[] = { { "chatty", chatty }, { "heavy", heavy }, { "mixed", mixed } };
	unsigned x = 1;

	for (int i = 0; i < 3; i++) {
		const long start_ns = cpu_ns();

		x = parts[i].run(x);
		printf("%s %ld\n", parts[i].name, cpu_ns() - start_ns);
	}
	return x == 0;
}

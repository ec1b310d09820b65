/* Functions that end by a jump into a library, around planted delays of 30 ms. */
#include "case.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

static volatile long sink;
static int (*volatile by_pointer)(int);

static inline __attribute__((always_inline)) void spin(void)
{
	for (const unsigned long long start = __builtin_ia32_rdtsc();
	     __builtin_ia32_rdtsc() - start < 200000000;)
		sink++;
}

TRACED int sleeps_last(int count)
{
	return usleep(count * 1000);
}

TRACED int passes_on(int count)
{
	return sleeps_last(count + 1);
}

TRACED int quick(const char *text)
{
	/* NOLINTNEXTLINE(cert-err34-c): any function of libc will do */
	return atoi(text + sink % 1) + 0 * sink ? 0 : puts(text);
}

TRACED int compare(const void *a, const void *b)
{
	return strcmp(a, b);
}

int main(void)
{
	char names[2][2] = { "b", "a" };

	by_pointer = passes_on;
	sink += sleeps_last(30);
	sink += by_pointer(29);
	sink += quick("x");
	spin();
	qsort(names, 2, 2, compare);
	spin();
	return 0;
}

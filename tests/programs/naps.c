/* Works and sleeps by turns, and prints how many times the kernel took it off the CPU meanwhile. */
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

static long switches(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_nvcsw + usage.ru_nivcsw;
}

int main(void)
{
	const long before = switches();

	for (int i = 0; i < 10000; i++) {
		for (volatile int turn = 0; turn < 100000; turn++)
			continue;
		usleep(50);
	}
	printf("%ld\n", switches() - before);
	return 0;
}

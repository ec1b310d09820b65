/* usage: floor COUNT. Reads the TSC twice, COUNT times: the least that timing a call can cost. */
#include <stdlib.h>
#include <x86intrin.h>

int main(int argc, char **argv)
{
	volatile unsigned long long sink = 0;

	for (long left = argc == 2 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--) {
		sink = __rdtsc();
		sink = __rdtsc();
	}
	return sink == 0;
}

/* With work.c, a program of two compile units. A comment marks each line that a test looks for. */
#include <stdlib.h>
#include <unistd.h>

#include "work.h"

volatile long sink;

SEPARATE int handle(long rounds) /* handle */
{
	sink += work(rounds, "text", GREEN); /* calls work */
	return usleep(1000) + 1;
}

int main(int argc, char **argv) /* main */
{
	const long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 7;
	const int result = handle(rounds); /* calls handle */

	sink++;
	return result - 1;
}

/* A call tree with recursion, library calls, a planted delay and, given an argument, a thread. */
#include "case.h"

#include <pthread.h>
#include <unistd.h>

#ifndef DELAY_US
#define DELAY_US 2000
#endif

TRACED void leaf(void)
{
	getpid();
}

TRACED void slow(void)
{
	leaf();
	usleep(DELAY_US);
}

TRACED void twig(void)
{
	leaf();
	leaf();
}

TRACED void branch(int levels)
{
	slow();
	if (levels)
		branch(levels - 1);
	twig();
}

TRACED void *second(void *unused)
{
	twig();
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	branch(2);
	twig();
	if (argc > 1 && argv[1][0]) {
		pthread_create(&thread, NULL, second, NULL);
		pthread_join(thread, NULL);
	}
	return 0;
}

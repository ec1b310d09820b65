/* usage: endings segv|kill|deep|overflow */
#include "case.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

static volatile long depth;

TRACED void last_words(void)
{
	BUSY();
}

TRACED void die(const char *way)
{
	last_words();
	if (strcmp(way, "kill") == 0)
		kill(getpid(), SIGKILL);
	*(volatile int *)depth = 1;
}

TRACED void recurse(long limit)
{
	if (++depth < limit)
		recurse(limit);
	BUSY();
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	if (strcmp(argv[1], "deep") == 0 || strcmp(argv[1], "overflow") == 0)
		recurse(argv[1][0] == 'd' ? 5000 : 1L << 40);
	else
		die(argv[1]);
	last_words();
	return 0;
}

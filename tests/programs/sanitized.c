/* usage: sanitized clean|leak|overflow|null */
#include "case.h"

#include <pthread.h>
#include <string.h>

TRACED char *allocate(void)
{
	char *block = malloc(24);

	BUSY();
	return block;
}

TRACED int touch(volatile char *byte)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.*): the fault is the case under test */
	return *byte;
}

TRACED void *work(void *mode)
{
	char *block = allocate();

	if (strcmp(mode, "overflow") == 0 || strcmp(mode, "null") == 0)
		touch(*(char *)mode == 'o' ? block + 24 : NULL);
	if (strcmp(mode, "leak") != 0)
		free(block);
	pthread_exit(NULL);
}

int main(int argc, char **argv)
{
	pthread_t thread;

	pthread_create(&thread, NULL, work, argv[1]);
	pthread_join(thread, NULL);
	return 0;
}

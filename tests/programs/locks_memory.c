/*
 * usage: locks_memory FLAGS
 * Calls mlockall, waits for the end of its input, runs a thread, and prints how much is locked.
 */
#include "case.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	PAGE_BYTES = 4096,
	MAPPINGS = 120
};

static char stack[1 << 16];
static volatile long steps;

static TRACED void *step(void *unused)
{
	steps++;
	return NULL;
}

int main(int argc, char **argv)
{
	char *pages = mmap(NULL, (size_t)MAPPINGS * PAGE_BYTES, PROT_NONE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	FILE *status = fopen("/proc/self/status", "r");
	pthread_attr_t attributes;
	pthread_t thread;
	char line[256];

	for (size_t i = 0; i < MAPPINGS; i += 2)
		CHECK(mprotect(pages + i * PAGE_BYTES, PAGE_BYTES, PROT_READ | PROT_WRITE) == 0);
	step(NULL);
	if (mlockall((int)strtol(argv[1], NULL, 10)) < 0)
		printf("failed: %m\n");
	CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
	while (read(STDIN_FILENO, line, 1) > 0)
		continue;
	step(NULL);
	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, stack, sizeof(stack));
	CHECK(pthread_create(&thread, &attributes, step, NULL) == 0);
	pthread_join(thread, NULL);
	while (fgets(line, sizeof(line), status))
		if (strncmp(line, "VmLck", 5) == 0)
			fputs(line, stdout);
	return 0;
}

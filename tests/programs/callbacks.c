/* Functions that only a pointer leads to. The first follows the start files' code. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void at_exit(void)
{
	usleep(30000);
}

static void *in_thread(void *name)
{
	return getenv(name);
}

static int compare(const void *a, const void *b)
{
	return strcmp(a, b);
}

int main(void)
{
	char names[][2] = { "c", "a", "b" };
	pthread_t thread;

	atexit(at_exit);
	qsort(names, 3, sizeof(*names), compare);
	pthread_create(&thread, NULL, in_thread, names[0]);
	return pthread_join(thread, NULL);
}

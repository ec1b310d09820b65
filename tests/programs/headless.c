/* Its first thread ends. A second answers each byte of input, as busy.c does. */
#include "case.h"

#include <pthread.h>
#include <unistd.h>

TRACED void answer(void)
{
	CHECK(write(STDOUT_FILENO, "done\n", 5) == 5);
}

TRACED void *serve(void *unused)
{
	char byte;

	CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
	while (read(STDIN_FILENO, &byte, 1) == 1)
		answer();
	return unused;
}

int main(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, serve, NULL);
	pthread_exit(NULL);
}

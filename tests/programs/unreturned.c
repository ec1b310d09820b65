/* Calls that do not simply return once: the first argument chooses how they end. */
#include "case.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static jmp_buf back;

TRACED void leaf(void)
{
	BUSY();
}

TRACED void quit(void)
{
	leaf();
	exit(0);
}

TRACED void jump(void)
{
	leaf();
	longjmp(back, 1);
}

TRACED void run_again(const char *self)
{
	leaf();
	execl(self, self, "plain", NULL);
}

TRACED void *linger(void *ready)
{
	pthread_barrier_wait(ready);
	for (;;)
		usleep(500);
}

/* Returns true in the child. */
TRACED int spawn(void)
{
	const pid_t child = fork();

	leaf();
	return !child || waitpid(child, NULL, 0) != child;
}

int main(int argc, char **argv)
{
	static pthread_barrier_t ready;
	const char *way = argv[argc - 1];
	pthread_t thread;

	if (strncmp(way, "fork-", 5) == 0 && spawn())
		way += 5;
	if (strcmp(way, "exit") == 0)
		quit();
	if (strcmp(way, "kill") == 0)
		raise(SIGKILL);
	if (strcmp(way, "exec") == 0)
		run_again(argv[0]);
	if (strcmp(way, "jump") == 0 && !setjmp(back))
		jump();
	if (strcmp(way, "thread") == 0) {
		pthread_barrier_init(&ready, NULL, 2);
		pthread_create(&thread, NULL, linger, &ready);
		pthread_barrier_wait(&ready);
		usleep(3000);
	}
	leaf();
	return 0;
}

/* What uses.txt traces. Its first argument adds a part: nap, threads, exec, signal or wait. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/sdt.h>
#include <unistd.h>

/* Both tools print a time of 0 as a blank. */
#define TAKE_TIME() for (volatile int turn = 0; turn < 2000; turn++)

int level = 7;

int inner(int n)
{
	TAKE_TIME();
	return n + (getpid() < 0);
}

int leaf(int n)
{
	TAKE_TIME();
	return inner(n);
}

int mid(int n)
{
	TAKE_TIME();
	level = n;
	return leaf(n) + leaf(n + 10);
}

double scale(const char *name, double factor, char mark, int (*function)(int))
{
	TAKE_TIME();
	STAP_PROBE(subject, scaled);
	return name && mark && function ? 2 * factor : 0;
}

void nap(void)
{
	usleep(150000);
}

void *worker(void *nothing)
{
	leaf(4);
	prctl(PR_SET_NAME, "renamed");
	leaf(5);
	return nothing;
}

/* Writes its pid to descriptor 3, and goes on at a byte of input. */
void pause_for_input(void)
{
	char byte;

	if (dprintf(3, "%d\n", getpid()) < 0 || read(0, &byte, 1) != 1)
		_exit(1);
}

int main(int argc, char **argv)
{
	const char part = argv[argc - 1][0];
	pthread_t thread;

	for (int n = 1; n <= 2; n++)
		mid(n);
	scale("half", 0.5, 'x', leaf);
	if (part == 'n')
		nap();
	if (part == 't' && pthread_create(&thread, NULL, worker, NULL) == 0)
		pthread_join(thread, NULL);
	if (part == 'e')
		execl(argv[0], argv[0], NULL);
	if (part == 's')
		raise(SIGUSR1);
	if (part == 'w')
		pause_for_input();
	return mid(3) < 0;
}

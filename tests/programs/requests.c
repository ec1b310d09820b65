/* Serves a request every millisecond. A line of input makes one slow, or crashes, or quits. */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static volatile long sum;

APART void add(int number)
{
	sum += number;
}

APART void stall(void)
{
	usleep(600000);
}

APART void crash(void)
{
	abort();
}

APART void handle(char order)
{
	for (int i = 0; i < 200; i++)
		add(i);
	if (order == 's')
		stall();
	if (order == 'c')
		crash();
}

APART void serve(void)
{
	for (;;) {
		char line[2] = "";

		if (poll(&(struct pollfd){ 0, POLLIN }, 1, 1) > 0 &&
		    (read(0, line, 2) < 1 || line[0] == 'q'))
			return;
		handle(line[0]);
		if (line[0])
			dprintf(1, "done\n");
	}
}

APART void *park(void *unused)
{
	pause();
	return unused;
}

int main(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, park, NULL);
	serve();
	return 7;
}

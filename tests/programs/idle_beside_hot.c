/* One thread waits in epoll, while another calls a function so often that weft takes it out. */
#include <pthread.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

static volatile long sum;
static volatile int is_done;

__attribute__((noipa)) static void leaf(void)
{
	sum++;
}

__attribute__((noipa)) static void *idle(void *unused)
{
	struct epoll_event event;

	printf("%d\n", epoll_wait(epoll_create1(0), &event, 1, 2000));
	fflush(stdout);
	is_done = 1;
	return unused;
}

int main(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, idle, NULL);
	usleep(100000);
	while (!is_done)
		leaf();
	return pthread_join(thread, NULL);
}

/* One thread waits in the syscall that the argument names, while another calls a function so often
 * that weft takes it out. */
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

static volatile long sum;
static volatile int is_done;

__attribute__((noipa)) static void leaf(void)
{
	sum++;
}

__attribute__((noipa)) static void *idle(void *name)
{
	struct epoll_event event;

	if (*(char *)name == 'f')
		syscall(SYS_futex, &is_done, FUTEX_WAIT, 0, &(struct timespec){ 2 });
	else if (*(char *)name == 'p')
		poll(NULL, 0, 2000);
	else
		epoll_wait(epoll_create1(0), &event, 1, 2000);
	is_done = 1;
	return name;
}

int main(int count, char **words)
{
	pthread_t thread;

	pthread_create(&thread, NULL, idle, words[count - 1]);
	usleep(100000);
	while (!is_done)
		leaf();
	return pthread_join(thread, NULL);
}

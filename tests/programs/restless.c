/*
 * Threads block and wake all the time, so a stop often finds one that has only just entered its
 * syscall. With "signals", a handler ends each wait, half of them on a signal stack. A thread must
 * see EINTR if and only if its handler has run. It ends at the end of its input, and prints what
 * went wrong.
 */
#include "case.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
	THREADS = 4
};

static volatile int is_over;
static int takes_signals;
static _Thread_local volatile int was_signalled;

static void on_signal(int number)
{
	was_signalled = number;
}

/* The signal can come only during the wait. */
static void *wait_often(void *has_signal_stack)
{
	const int poller = epoll_create1(0);
	struct epoll_event event;
	sigset_t none;

	sigemptyset(&none);
	if (has_signal_stack)
		CHECK(sigaltstack(&(stack_t){ malloc(1 << 16), .ss_size = 1 << 16 }, NULL) == 0);
	while (!is_over) {
		was_signalled = 0;
		if (takes_signals)
			raise(SIGUSR1);

		const int result =
			epoll_pwait2(poller, &event, 1, &(struct timespec){ 0, 20000 }, &none);

		if (was_signalled ? result != -1 || errno != EINTR : result != 0)
			printf("%d, %s, after %d signals\n", result, strerror(errno),
			       !!was_signalled);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];
	sigset_t own;

	takes_signals = argc > 1 && strcmp(argv[1], "signals") == 0;
	sigemptyset(&own);
	sigaddset(&own, SIGUSR1);
	sigprocmask(SIG_BLOCK, &own, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal, .sa_flags = SA_ONSTACK },
		  NULL);
	setvbuf(stdout, NULL, _IOLBF, 0);
	for (long i = 0; i < THREADS; i++)
		CHECK(pthread_create(&threads[i], NULL, wait_often, (void *)(i % 2)) == 0);
	puts("ready");
	getchar();
	is_over = 1;
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	return 0;
}

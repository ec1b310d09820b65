/*
 * usage: sleeps_in_call write|sigtimedwait
 * A thread blocks in that call, below an object with a destructor. Then 'c' on standard input
 * cancels the thread, and 's' sends it a signal whose handler takes a backtrace.
 */
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static char bytes[1000000];
static void *volatile caller;
static volatile int seed = 42;

struct guard {
	int value;

	~guard()
	{
		printf("destroyed %d\n", value);
	}
};

static void on_signal(int)
{
	void *frames[16];

	for (int i = backtrace(frames, 16); i-- > 0;)
		if (frames[i] == caller)
			puts("found the caller");
}

static __attribute__((noinline)) void sleeper(const char *call)
{
	const guard held = { seed };
	const timespec hour = { 3600, 0 };
	sigset_t none;
	int ends[2];

	caller = __builtin_return_address(0);
	sigemptyset(&none);
	if (pipe(ends) < 0 || write(STDOUT_FILENO, "ready\n", 6) < 0)
		return;
	if (strcmp(call, "write") == 0)
		seed = (int)write(ends[1], bytes, sizeof(bytes));
	else
		seed = sigtimedwait(&none, nullptr, &hour);
}

static void *run_thread(void *call)
{
	sleeper(static_cast<const char *>(call));
	return nullptr;
}

int main(int, char **argv)
{
	pthread_t thread;

	signal(SIGUSR1, on_signal);
	pthread_create(&thread, nullptr, run_thread, argv[1]);
	if (getchar() == 'c')
		pthread_cancel(thread);
	else
		pthread_kill(thread, SIGUSR1);
	return pthread_join(thread, nullptr);
}

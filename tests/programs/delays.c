/*
 * usage: delays CAUSE [FILE]
 * Calls handle() many times, and plants a delay in one of them. It prints how long that took.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))

enum {
	REQUESTS = 41,
	SLOW_REQUEST = 23,
	DELAY_MS = 300
};

static const char *cause;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int peer, file, first_pipe[2], second_pipe[2];
static long long planted_ns;

static long long read_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void must(int is_fine)
{
	if (!is_fine)
		abort();
}

static int is(const char *name)
{
	return strcmp(cause, name) == 0;
}

APART void crunch(long long ns)
{
	const long long until_ns = read_ns(CLOCK_THREAD_CPUTIME_ID) + ns;

	while (read_ns(CLOCK_THREAD_CPUTIME_ID) < until_ns)
		for (volatile int i = 0; i < 100000; i++)
			continue;
}

APART void nap(void)
{
	usleep(DELAY_MS * 1000);
}

APART void *hold_mutex(void *unused)
{
	char byte = 0;

	pthread_setname_np(pthread_self(), "holder");
	pthread_mutex_lock(&mutex);
	must(write(first_pipe[1], &byte, 1) == 1);
	nap();
	pthread_mutex_unlock(&mutex);
	return unused;
}

APART void *produce(void *unused)
{
	pthread_setname_np(pthread_self(), "producer");
	nap();
	must(write(second_pipe[1], "x", 1) == 1);
	return unused;
}

APART void *relay(void *unused)
{
	char byte = 0;

	pthread_setname_np(pthread_self(), "relay");
	pthread_mutex_lock(&mutex);
	must(write(first_pipe[1], &byte, 1) == 1 && read(second_pipe[0], &byte, 1) == 1);
	pthread_mutex_unlock(&mutex);
	return unused;
}

static long long waited_for_cpu_ns(void)
{
	FILE *statistics = fopen("/proc/thread-self/schedstat", "r");
	char line[128], *end;

	must(statistics && fgets(line, sizeof(line), statistics));
	fclose(statistics);
	strtoll(line, &end, 10);
	return strtoll(end, NULL, 10);
}

APART void suffer(void)
{
	const long long start_ns = read_ns(CLOCK_MONOTONIC), waited_ns = waited_for_cpu_ns();
	char byte = 0;

	if (is("sleep"))
		nap();
	else if (is("cpu") || is("neighbour"))
		crunch(DELAY_MS * 1000000LL / (is("cpu") ? 1 : 3));
	else if (is("disk"))
		must(write(file, "x", 1) == 1 && fsync(file) == 0);
	else if (is("peer"))
		must(write(peer, &byte, 1) == 1 && read(peer, &byte, 1) == 1);
	else
		must(pthread_mutex_lock(&mutex) == 0 && pthread_mutex_unlock(&mutex) == 0);

	/* The kernel's own account of the wait for a CPU. */
	const long long queued_ns = waited_for_cpu_ns() - waited_ns;

	planted_ns = is("neighbour") ? queued_ns : read_ns(CLOCK_MONOTONIC) - start_ns - queued_ns;
}

APART void handle(int request)
{
	crunch(100000);
	if (request == SLOW_REQUEST)
		suffer();
}

static pid_t start_peer(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);
	const int listener = socket(AF_INET, SOCK_STREAM, 0);
	char byte;

	must(listener >= 0 && bind(listener, (void *)&address, size) == 0 &&
	     listen(listener, 1) == 0 && getsockname(listener, (void *)&address, &size) == 0);
	printf("peer 127.0.0.1:%d\n", ntohs(address.sin_port));

	const pid_t child = fork();

	if (child == 0) {
		const int client = accept(listener, NULL, NULL);

		must(client >= 0 && read(client, &byte, 1) == 1);
		nap();
		_exit(write(client, &byte, 1) != 1);
	}
	peer = socket(AF_INET, SOCK_STREAM, 0);
	must(peer >= 0 && connect(peer, (void *)&address, size) == 0);
	return child;
}

static pid_t start_neighbour(void)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	must(sched_setaffinity(0, sizeof(one), &one) == 0);

	const pid_t child = fork();

	if (child == 0) {
		prctl(PR_SET_NAME, "neighbour");
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		for (;;)
			continue;
	}
	must(nice(5) >= 0);
	return child;
}

static pid_t prepare(const char *path)
{
	pthread_t thread;
	char byte;

	if (is("disk"))
		must(path && (file = open(path, O_WRONLY | O_CREAT, 0600)) >= 0);
	if (is("chain"))
		pthread_create(&thread, NULL, produce, NULL);
	if (is("mutex") || is("chain")) {
		pthread_create(&thread, NULL, is("mutex") ? hold_mutex : relay, NULL);
		must(read(first_pipe[0], &byte, 1) == 1);
	}
	return is("peer") ? start_peer() : is("neighbour") ? start_neighbour() : 0;
}

int main(int count, char **words)
{
	must(count > 1 && pipe(first_pipe) == 0 && pipe(second_pipe) == 0);
	cause = words[1];
	for (int request = 0; request < REQUESTS; request++) {
		const pid_t child = request == SLOW_REQUEST ? prepare(words[2]) : 0;

		handle(request);
		if (child) {
			kill(child, SIGKILL);
			waitpid(child, NULL, 0);
		}
	}
	printf("planted %lld\n", planted_ns);
	return 0;
}

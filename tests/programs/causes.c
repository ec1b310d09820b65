/*
 * usage: causes CAUSE [DEVICE]
 * Calls suffer() once, which waits for that cause. It prints how long the call was off the CPU.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

#include "case.h"
#include "uring.h"

enum {
	DELAY_MS = 400,
	PAGE_BYTES = 4096,
	REGION_BYTES = 64 << 20
};

static const char *cause;
static int counter, signals, semaphore, ends[2], poller, listener, device;
static struct sockaddr_in address = { AF_INET };
static volatile char *region;

static int is(const char *name)
{
	return strcmp(cause, name) == 0;
}

static long long read_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static long long off_cpu_ns(void)
{
	return read_ns(CLOCK_MONOTONIC) - read_ns(CLOCK_THREAD_CPUTIME_ID);
}

TRACED void *end_wait(void *unused)
{
	pthread_setname_np(pthread_self(), "ender");
	usleep(DELAY_MS * 1000);
	if (is("signalfd"))
		kill(getpid(), SIGUSR1);
	else if (is("semaphore"))
		semop(semaphore, &(struct sembuf){ .sem_op = 1 }, 1);
	else if (is("retransmit"))
		accept(listener, NULL, NULL);
	else if (is("io_uring"))
		CHECK(write(ends[1], "x", 1) == 1);
	else
		eventfd_write(counter, 1);
	return unused;
}

static void connect_once(void)
{
	CHECK(connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&address, sizeof(address)) == 0);
}

/* It waits on several descriptors, and then uses one that was not ready. */
static void poll_several(void)
{
	struct pollfd list[] = { { ends[0], POLLIN }, { counter, POLLIN }, { signals, POLLIN } };
	fd_set set;

	FD_ZERO(&set);
	FD_SET(ends[0], &set);
	FD_SET(counter, &set);
	CHECK((is("poll")     ? poll(list, 3, -1)
	       : is("select") ? select(FD_SETSIZE, &set, NULL, NULL, NULL)
			      : epoll_wait(poller, &(struct epoll_event){ 0 }, 1, -1)) == 1);
	CHECK(write(ends[1], "x", 1) == 1);
}

static void read_through_ring(void)
{
	struct uring ring = uring_open(0);
	char byte;

	uring_add(&ring, (struct io_uring_sqe){ .opcode = IORING_OP_READ,
						.fd = ends[0],
						.addr = (unsigned long)&byte,
						.len = 1 });
	syscall(SYS_io_uring_enter, ring.fd, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0);
	CHECK(uring_results(&ring) == 1);
}

static void fill_memory(void)
{
	static const char page[PAGE_BYTES];
	const long long until_ns = off_cpu_ns() + 1500000000LL;

	for (size_t at = 0; at < REGION_BYTES && off_cpu_ns() < until_ns; at += PAGE_BYTES)
		if (device < 0)
			region[at] = 1;
		else
			CHECK(write(device, page, sizeof(page)) > 0);
}

TRACED void suffer(void)
{
	char bytes[sizeof(struct signalfd_siginfo)];

	if (is("eventfd") || is("signalfd"))
		CHECK(read(is("eventfd") ? counter : signals, bytes, sizeof(bytes)) > 0);
	else if (is("semaphore"))
		CHECK(semop(semaphore, &(struct sembuf){ .sem_op = -1 }, 1) == 0);
	else if (is("io_uring"))
		read_through_ring();
	else if (is("retransmit"))
		connect_once();
	else if (is("fault"))
		(void)region[0];
	else if (is("writeback") || is("reclaim"))
		fill_memory();
	else
		poll_several();
}

/* The first connection fills the queue, so the kernel drops the next one's SYN. */
static void fill_accept_queue(void)
{
	socklen_t size = sizeof(address);

	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	listener = socket(AF_INET, SOCK_STREAM, 0);
	CHECK(bind(listener, (void *)&address, size) == 0 && listen(listener, 0) == 0 &&
	      getsockname(listener, (void *)&address, &size) == 0);
	connect_once();
}

static void prepare(const char *path)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	CHECK(pipe(ends) == 0 && sigprocmask(SIG_BLOCK, &set, NULL) == 0);
	counter = eventfd(0, 0);
	signals = signalfd(-1, &set, 0);
	semaphore = semget(IPC_PRIVATE, 1, 0600);
	poller = epoll_create1(0);
	epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &(struct epoll_event){ EPOLLIN });
	epoll_ctl(poller, EPOLL_CTL_ADD, counter, &(struct epoll_event){ EPOLLIN });
	device = path ? open(path, O_RDWR) : -1;
	region = mmap(NULL, REGION_BYTES, PROT_READ | PROT_WRITE,
		      path ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, device, 0);
	CHECK(region != MAP_FAILED);
	fill_accept_queue();
}

int main(int count, char **words)
{
	pthread_t thread;

	CHECK(count > 1);
	cause = words[1];
	prepare(words[2]);
	pthread_create(&thread, NULL, end_wait, NULL);

	const long long start_ns = off_cpu_ns();

	suffer();
	printf("%lld\n", off_cpu_ns() - start_ns);
	return semctl(semaphore, 0, IPC_RMID) || pthread_join(thread, NULL);
}

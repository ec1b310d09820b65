/*
 * usage: timeouts MILLISECONDS [NAME]
 * Lets each kind of wait time out, in a thread of its own; or one kind, in the only thread. Prints
 * its name, its result and the microseconds that it took.
 */
#include <linux/aio_abi.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <time.h>

#include "raw_syscall.h"
#include "sockets.h"
#include "uring.h"

static long timeout_ms;
static struct timespec timeout;
static _Thread_local struct timespec began;

#define TIMED(call) (clock_gettime(CLOCK_MONOTONIC, &began), (call))

static int with_timeout(int fd, int option)
{
	const struct timeval time = { timeout.tv_sec, timeout.tv_nsec / 1000 };

	checked(setsockopt(fd, SOL_SOCKET, option, &time, sizeof(time)));
	return fd;
}

static long epoll_in_libc(void)
{
	return TIMED(epoll_wait(epoll_create1(0), &(struct epoll_event){ 0 }, 1, (int)timeout_ms));
}

static long epoll_inline(void)
{
	struct epoll_event event;

	return TIMED(RAW(epoll_pwait, epoll_create1(0), (long)&event, 1, timeout_ms,
			 (long)&(long){ 0 }, 8));
}

static long epoll_timespec(void)
{
	struct epoll_event event;

	return TIMED(RAW(epoll_pwait2, epoll_create1(0), (long)&event, 1, (long)&timeout));
}

static long signal_wait(void)
{
	return TIMED(RAW(rt_sigtimedwait, (long)&(long){ 0 }, 0, (long)&timeout, 8));
}

static long semaphore(void)
{
	const long id = checked(semget(IPC_PRIVATE, 1, 0600));
	struct sembuf down = { 0, -1, 0 };
	const long result = TIMED(RAW(semtimedop, id, (long)&down, 1, (long)&timeout));

	semctl((int)id, 0, IPC_RMID);
	return result;
}

static long aio(int ready_count)
{
	aio_context_t context = 0;
	struct iocb ready = { .aio_lio_opcode = IOCB_CMD_POLL,
			      .aio_fildes = 1,
			      .aio_buf = POLLOUT };
	struct io_event events[2];

	checked(syscall(SYS_io_setup, 2, &context));
	checked(syscall(SYS_io_submit, context, ready_count, &(struct iocb *){ &ready }));
	return TIMED(RAW(io_getevents, (long)context, 2, 2, (long)events, (long)&timeout));
}

static long aio_none(void)
{
	return aio(0);
}

static long aio_some(void)
{
	return aio(1);
}

static long uring(long submitted)
{
	struct uring ring = uring_open(0);
	struct io_uring_getevents_arg arg = { .ts = (unsigned long)&timeout };

	uring_add(&ring, (struct io_uring_sqe){ IORING_OP_POLL_ADD, .fd = epoll_create1(0),
						.poll_events = POLLIN });
	return TIMED(RAW(io_uring_enter, ring.fd, submitted, 1,
			 IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG, (long)&arg, sizeof(arg)));
}

static long uring_wait(void)
{
	return uring(0);
}

static long uring_submit(void)
{
	return uring(1);
}

static long tcp_receive(long sent, long flags)
{
	char bytes[8] = "";
	int ends[2];

	tcp_pair(ends);
	checked(write(ends[1], bytes, sent));
	return TIMED(RAW(recvfrom, with_timeout(ends[0], SO_RCVTIMEO), (long)bytes, sizeof(bytes),
			 flags));
}

static long tcp_none(void)
{
	return tcp_receive(0, 0);
}

static long tcp_some(void)
{
	return tcp_receive(3, MSG_WAITALL);
}

static long datagram(void)
{
	char byte;
	int ends[2];

	checked(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
	return TIMED(RAW(read, with_timeout(ends[0], SO_RCVTIMEO), (long)&byte, 1));
}

static long full_socket(void)
{
	int ends[2];

	checked(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	while (send(ends[0], "full", 4, MSG_DONTWAIT) > 0)
		continue;
	return TIMED(RAW(write, with_timeout(ends[0], SO_SNDTIMEO), (long)"more", 4));
}

static long no_client(void)
{
	struct sockaddr_in address;

	return TIMED(RAW(accept, with_timeout(listener_at(&address), SO_RCVTIMEO)));
}

static long full_backlog(void)
{
	struct sockaddr_in address;
	struct pollfd listener = { listener_at(&address), POLLIN };

	checked(connect(small_socket(), (struct sockaddr *)&address, sizeof(address)));
	checked(poll(&listener, 1, -1));
	return TIMED(RAW(connect, with_timeout(small_socket(), SO_SNDTIMEO), (long)&address,
			 sizeof(address)));
}

static long in_select(void)
{
	struct timeval time = { timeout.tv_sec, timeout.tv_nsec / 1000 };

#ifdef SYS_select
	return TIMED(RAW(select, 0, 0, 0, 0, (long)&time));
#else
	return TIMED(select(0, NULL, NULL, NULL, &time));
#endif
}

static long in_ppoll(void)
{
	struct timespec time = timeout;

	return TIMED(RAW(ppoll, 0, 0, (long)&time));
}

#define WAIT(name)                                                                                 \
	{                                                                                          \
#name, name                                                                        \
	}

static struct wait {
	const char *name;
	long (*run)(void);
	pthread_t thread;
} waits[] = { WAIT(epoll_in_libc), WAIT(epoll_inline), WAIT(epoll_timespec),
	      WAIT(signal_wait),   WAIT(semaphore),    WAIT(aio_none),
	      WAIT(aio_some),	   WAIT(uring_wait),   WAIT(uring_submit),
	      WAIT(tcp_none),	   WAIT(tcp_some),     WAIT(datagram),
	      WAIT(full_socket),   WAIT(no_client),    WAIT(full_backlog),
	      WAIT(in_select),	   WAIT(in_ppoll),     { NULL } };

static void *run(void *context)
{
	const struct wait *wait = context;
	const long result = wait->run();
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	printf("%s %ld %ld\n", wait->name, result,
	       (now.tv_sec - began.tv_sec) * 1000000 + (now.tv_nsec - began.tv_nsec) / 1000);
	return NULL;
}

int main(int argc, char **argv)
{
	timeout_ms = strtol(argv[1], NULL, 10);
	timeout = (struct timespec){ timeout_ms / 1000, timeout_ms % 1000 * 1000000 };
	checked(write(STDOUT_FILENO, "ready\n", 6));
	for (struct wait *wait = waits; wait->name; wait++)
		if (argc == 2)
			pthread_create(&wait->thread, NULL, run, wait);
		else if (strcmp(argv[2], wait->name) == 0)
			run(wait);
	for (struct wait *wait = waits; argc == 2 && wait->name; wait++)
		pthread_join(wait->thread, NULL);
	return 0;
}

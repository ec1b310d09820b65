/*
 * Waits in many ways on one CPU, which a thread named "busy" keeps in the kernel. That thread sends
 * to itself, so timers land in its syscalls and in the soft interrupts that deliver its packets.
 * Each wait is made by a thread of its own, whose name says what ends it.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "checked.h"

enum {
	ROUNDS = 30,
	WAIT_MS = 8
};

struct link {
	const char *name;
	int from, to;
};

static int datagram_socket(void)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	const int fd = checked(socket(AF_INET, SOCK_DGRAM, 0));

	checked(bind(fd, (void *)&address, sizeof(address)));
	checked(getsockname(fd, (void *)&address, &(socklen_t){ sizeof(address) }));
	checked(connect(fd, (void *)&address, sizeof(address)));
	return fd;
}

static struct link stream_link(void)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	const int listener = checked(socket(AF_INET, SOCK_STREAM, 0)),
		  sender = checked(socket(AF_INET, SOCK_STREAM, 0));

	checked(bind(listener, (void *)&address, sizeof(address)));
	checked(getsockname(listener, (void *)&address, &(socklen_t){ sizeof(address) }));
	checked(listen(listener, 1));
	checked(connect(sender, (void *)&address, sizeof(address)));
	return (struct link){ "by tcp", checked(accept(listener, NULL, NULL)), sender };
}

static void *keep_busy(void *unused)
{
	static char bytes[100];

	pthread_setname_np(pthread_self(), "busy");
	for (const int fd = datagram_socket();;)
		checked(write(fd, bytes, sizeof(bytes))), checked(read(fd, bytes, sizeof(bytes)));
	return unused;
}

/* A socket's timeout takes the timer wheel, which runs in a soft interrupt. */
static void *time_out(void *unused)
{
	const struct timespec pause = { 0, WAIT_MS * 1000000 };
	const int set = checked(epoll_create1(0)), silent = datagram_socket(),
		  timer = checked(timerfd_create(CLOCK_MONOTONIC, 0));
	struct epoll_event event;

	pthread_setname_np(pthread_self(), "by timer");
	checked(setsockopt(silent, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ 0, WAIT_MS * 1000 },
			   sizeof(struct timeval)));
	for (int i = 0; i < ROUNDS; i++) {
		nanosleep(&pause, NULL);
		epoll_wait(set, &event, 1, WAIT_MS);
		timerfd_settime(timer, 0, &(struct itimerspec){ .it_value = pause }, NULL);
		read(timer, &event, sizeof(event));
		read(silent, &event, sizeof(event));
	}
	return unused;
}

static void *receive(void *argument)
{
	const struct link *link = argument;
	char byte;

	pthread_setname_np(pthread_self(), link->name);
	for (int i = 0; i < ROUNDS; i++)
		checked(read(link->from, &byte, 1));
	return NULL;
}

int main(void)
{
	const int datagrams = datagram_socket();
	pthread_t busy, threads[4];
	cpu_set_t one = { 0 };
	int ends[2];

	CPU_SET(sched_getcpu(), &one);
	checked(sched_setaffinity(0, sizeof(one), &one));
	checked(pipe(ends));

	struct link links[] = { { "by pipe", ends[0], ends[1] },
				{ "by udp", datagrams, datagrams },
				stream_link() };

	pthread_create(&busy, NULL, keep_busy, NULL);
	pthread_create(&threads[3], NULL, time_out, NULL);
	for (int i = 0; i < 3; i++)
		pthread_create(&threads[i], NULL, receive, &links[i]);
	for (int i = 0; i < 3 * ROUNDS; i++) {
		poll(NULL, 0, WAIT_MS);
		checked(write(links[i % 3].to, "x", 1));
	}
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	return 0;
}

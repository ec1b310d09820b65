/*
 * usage: batches sendmmsg|recvmmsg
 * Blocks in that call with some of its numbered datagrams done. A child moves the rest, one by one,
 * once standard input has a byte.
 */
#define _GNU_SOURCE
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "sockets.h"

enum {
	COUNT = 500,
	FIRST_COUNT = 3
};

static int send_numbers(int fd, int first, int end)
{
	for (int i = first; i < end; i++)
		checked(write(fd, &i, sizeof(i)));
	return 0;
}

static int check_numbers(int fd)
{
	for (int i = 0, got; i < COUNT; i++)
		if (read(fd, &got, sizeof(got)) != sizeof(got) || got != i)
			return 1;
	return 0;
}

int main(int argc, char **argv)
{
	static struct mmsghdr messages[COUNT];
	static struct iovec parts[COUNT];
	static int numbers[COUNT];
	const int sends = strcmp(argv[1], "sendmmsg") == 0;
	int ends[2], status, error;

	checked(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
	checked(setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){ 8192 }, sizeof(int)));
	for (int i = 0; i < COUNT; i++) {
		numbers[i] = sends ? i : -1;
		parts[i] = (struct iovec){ &numbers[i], sizeof(int) };
		messages[i].msg_hdr = (struct msghdr){ .msg_iov = &parts[i], .msg_iovlen = 1 };
	}
	send_numbers(ends[1], 0, sends ? 0 : FIRST_COUNT);
	if (checked(fork()) == 0)
		return close(ends[0]) || getchar() == EOF ||
		       (sends ? check_numbers(ends[1]) : send_numbers(ends[1], FIRST_COUNT, COUNT));
	checked(write(STDOUT_FILENO, "ready\n", 6));

	const int count = sends ? sendmmsg(ends[0], messages, COUNT, 0)
				: recvmmsg(ends[0], messages, COUNT, 0, NULL);

	checked(getsockopt(ends[0], SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof(error) }));
	printf("%d messages, error %d\n", count, error);
	close(ends[0]);
	checked(wait(&status));
	for (int i = 0; i < COUNT; i++)
		status |= numbers[i] != i;
	return status != 0;
}

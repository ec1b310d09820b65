/*
 * A child sends to its parent over TCP and UDP, on IPv4 and IPv6. For each, the parent prints the
 * peer that the child saw, the bytes that the child's calls returned, and those that its own did.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

#include "checked.h"

enum {
	MESSAGES = 10,
	CUT_BYTES = 7,
	FILE_BYTES = 333
};

struct link {
	int type, family, fd;
	size_t message_bytes;
	struct sockaddr_in6 address;
	socklen_t address_size;
};

static char bytes[4096];

static void listen_on(struct link *link)
{
	link->address =
		(struct sockaddr_in6){ .sin6_family = link->family, .sin6_addr = in6addr_loopback };
	link->address_size = sizeof(link->address);
	if (link->family == AF_INET)
		((struct sockaddr_in *)&link->address)->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	link->fd = checked(socket(link->family, link->type, 0));
	checked(bind(link->fd, (void *)&link->address, link->address_size));
	checked(getsockname(link->fd, (void *)&link->address, &link->address_size));
	if (link->type == SOCK_STREAM)
		checked(listen(link->fd, 1));
}

/* UDP on IPv4 is not connected. */
static void send_to(const struct link *link)
{
	const int fd = checked(socket(link->family, link->type, 0));
	const int is_connected = link->type == SOCK_STREAM || link->family == AF_INET6;

	if (is_connected)
		checked(connect(fd, (void *)&link->address, link->address_size));
	for (int i = 0; i < MESSAGES; i++)
		checked(is_connected ? write(fd, bytes, link->message_bytes)
				     : sendto(fd, bytes, link->message_bytes, 0,
					      (void *)&link->address, link->address_size));
	if (link->type == SOCK_STREAM)
		checked(sendfile(fd, open("/proc/self/exe", O_RDONLY), NULL, FILE_BYTES));
}

/* The first datagram is cut, and the last call for one would block. */
static long receive(const struct link *link)
{
	const int is_tcp = link->type == SOCK_STREAM,
		  fd = is_tcp ? checked(accept(link->fd, NULL, NULL)) : link->fd;
	struct sockaddr_in6 peer;
	struct msghdr message = { &peer, sizeof(peer), &(struct iovec){ bytes, CUT_BYTES }, 1 };
	long total, got;

	checked(recv(fd, bytes, sizeof(bytes), MSG_PEEK));
	total = checked(recvmsg(fd, &message, 0));
	for (int i = 1; !is_tcp && i < MESSAGES; i++)
		total += checked(recvfrom(fd, bytes, sizeof(bytes), 0, (void *)&peer,
					  &(socklen_t){ sizeof(peer) }));
	while ((got = recv(fd, bytes, sizeof(bytes), is_tcp ? 0 : MSG_DONTWAIT)) > 0)
		total += got;
	return total;
}

int main(void)
{
	struct link links[] = { { SOCK_STREAM, AF_INET, .message_bytes = 1000 },
				{ SOCK_STREAM, AF_INET6, .message_bytes = 700 },
				{ SOCK_DGRAM, AF_INET, .message_bytes = 300 },
				{ SOCK_DGRAM, AF_INET6, .message_bytes = 110 } };

	for (int i = 0; i < 4; i++)
		listen_on(&links[i]);
	if (fork() == 0) {
		prctl(PR_SET_NAME, "sender");
		for (int i = 0; i < 4; i++)
			send_to(&links[i]);
		return 0;
	}
	wait(NULL);
	for (const struct link *link = links; link < links + 4; link++)
		printf("%s %s:%u\t%zu\t%ld\n", link->type == SOCK_STREAM ? "tcp" : "udp",
		       link->family == AF_INET ? "127.0.0.1" : "[::1]",
		       ntohs(link->address.sin6_port),
		       MESSAGES * link->message_bytes +
			       (link->type == SOCK_STREAM ? FILE_BYTES : 0),
		       receive(link));
	return 0;
}

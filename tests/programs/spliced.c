/*
 * Sends itself bytes over TCP, and takes them out of the socket in the way that its argument names:
 * "splice", "sendfile", "zerocopy", or "recv". It prints how many it took.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "checked.h"

static char bytes[3210];

static long take(const char *way, int from, int pipe_fd)
{
	struct tcp_zerocopy_receive request = { .copybuf_address = (size_t)bytes,
						.copybuf_len = sizeof(bytes) };

	if (strcmp(way, "splice") == 0)
		return splice(from, NULL, pipe_fd, NULL, 1000, 0);
	if (strcmp(way, "sendfile") == 0)
		return sendfile(pipe_fd, from, NULL, 1000);
	if (strcmp(way, "recv") == 0)
		return recv(from, bytes, 1000, 0);
	checked(getsockopt(from, IPPROTO_TCP, TCP_ZEROCOPY_RECEIVE, &request,
			   &(socklen_t){ sizeof(request) }));
	return request.copybuf_len;
}

int main(int count, char **words)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	const int listener = checked(socket(AF_INET, SOCK_STREAM, 0)),
		  sender = checked(socket(AF_INET, SOCK_STREAM, 0));
	size_t total = 0;
	int ends[2];

	checked(pipe(ends));
	checked(bind(listener, (void *)&address, sizeof(address)));
	checked(getsockname(listener, (void *)&address, &(socklen_t){ sizeof(address) }));
	checked(listen(listener, 1));
	checked(connect(sender, (void *)&address, sizeof(address)));

	const int receiver = checked(accept(listener, NULL, NULL));

	checked(write(sender, bytes, sizeof(bytes)));
	while (total < sizeof(bytes))
		total += checked(take(words[count - 1], receiver, ends[1]));
	printf("%zu\n", total);
	return 0;
}

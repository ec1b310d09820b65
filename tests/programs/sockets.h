/* Sockets on the loopback interface, with small buffers. */
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "checked.h"

static inline int small_socket(void)
{
	const int fd = (int)checked(socket(AF_INET, SOCK_STREAM, 0)), bytes = 65536;

	checked(setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &bytes, sizeof(bytes)));
	checked(setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &bytes, sizeof(bytes)));
	return fd;
}

static inline int listener_at(struct sockaddr_in *address)
{
	const int fd = small_socket();

	*address = (struct sockaddr_in){ AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	checked(bind(fd, (struct sockaddr *)address, sizeof(*address)));
	checked(getsockname(fd, (struct sockaddr *)address, &(socklen_t){ sizeof(*address) }));
	checked(listen(fd, 0));
	return fd;
}

static inline void tcp_pair(int ends[2])
{
	struct sockaddr_in address;
	const int listener = listener_at(&address);

	ends[0] = small_socket();
	checked(connect(ends[0], (struct sockaddr *)&address, sizeof(address)));
	ends[1] = (int)checked(accept(listener, NULL, NULL));
	close(listener);
}

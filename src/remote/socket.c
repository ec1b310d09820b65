#include "remote/socket.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "base/text.h"

enum {
	SOCKET_FLAGS = SOCK_NONBLOCK | SOCK_CLOEXEC,
	KEEPALIVE_IDLE_S = 60
};

bool endpoint_parse(struct endpoint *endpoint, const char *text)
{
	const char *colon = strrchr(text, ':'), *bracket = strchr(text, ']'), *port = NULL;
	size_t length = strlen(text);

	if (text[0] == '[') {
		if (!bracket || (bracket[1] && bracket + 1 != colon))
			return false;
		port = bracket[1] ? colon + 1 : NULL;
		length = (size_t)(bracket - ++text);
	} else if (colon && colon == strchr(text, ':')) {
		port = colon + 1;
		length = (size_t)(colon - text);
	} else if (text_is_digits(text)) {
		port = text;
		length = 0;
	}
	if (length >= sizeof(endpoint->host) || (!length && !port) ||
	    (port && (!text_is_digits(port) || strtoull(port, NULL, 10) > UINT16_MAX)))
		return false;
	if (length)
		snprintf(endpoint->host, sizeof(endpoint->host), "%.*s", (int)length, text);
	if (port)
		endpoint->port = (uint16_t)strtoul(port, NULL, 10);
	return true;
}

char *endpoint_text(const struct endpoint *endpoint)
{
	return string_format(strchr(endpoint->host, ':') ? "[%s]:%u" : "%s:%u", endpoint->host,
			     endpoint->port);
}

static void describe(struct endpoint *endpoint, const struct sockaddr_storage *address,
		     socklen_t size)
{
	char port[NI_MAXSERV] = "";

	getnameinfo((const struct sockaddr *)address, size, endpoint->host, sizeof(endpoint->host),
		    port, sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV);
	endpoint->port = (uint16_t)strtoul(port, NULL, 10);
}

static void set_option(int fd, int level, int name, int value)
{
	setsockopt(fd, level, name, &value, sizeof(value));
}

/* A ping must not wait for more bytes, and a peer that has vanished must be noticed. */
static void tune(int fd)
{
	set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
	set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_S);
}

static int bind_to(int fd, const struct addrinfo *address)
{
	set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	return bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0
		       ? errno
		       : 0;
}

static int connect_to(int fd, const struct addrinfo *address, uint64_t timeout_ns)
{
	int code = ETIMEDOUT;

	tune(fd);
	if (connect(fd, address->ai_addr, address->ai_addrlen) < 0 && errno != EINPROGRESS)
		return errno;
	if (poll(&(struct pollfd){ fd, POLLOUT }, 1, (int)(timeout_ns / NS_PER_MS)) > 0)
		getsockopt(fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){ sizeof(code) });
	return code;
}

/* With no timeout, it listens. */
static int open_socket(const struct endpoint *endpoint, uint64_t timeout_ns, struct error *error)
{
	const char *action = timeout_ns ? "connect to" : "listen on";
	SCOPED char *name = endpoint_text(endpoint);
	struct addrinfo *list = NULL;
	const int found = getaddrinfo(endpoint->host, strrchr(name, ':') + 1,
				      &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &list);
	int fd = found ? error_set(error, EHOSTUNREACH, "cannot %s %s: %s", action, name,
				   gai_strerror(found))
		       : -EHOSTUNREACH;

	for (const struct addrinfo *at = list; at && fd < 0; at = at->ai_next) {
		fd = socket(at->ai_family, at->ai_socktype | SOCKET_FLAGS, at->ai_protocol);

		const int code = fd < 0	      ? errno
				 : timeout_ns ? connect_to(fd, at, timeout_ns)
					      : bind_to(fd, at);

		if (code) {
			file_close(fd);
			fd = error_system(error, code, "cannot %s %s", action, name);
		}
	}
	if (list)
		freeaddrinfo(list);
	return fd;
}

int socket_listen(struct endpoint *endpoint, struct error *error)
{
	const int fd = open_socket(endpoint, 0, error);
	struct sockaddr_storage address;
	socklen_t size = sizeof(address);

	if (fd >= 0 && getsockname(fd, (struct sockaddr *)&address, &size) == 0)
		describe(endpoint, &address, size);
	return fd;
}

int socket_accept(int listener, struct endpoint *peer)
{
	struct sockaddr_storage address;
	socklen_t size = sizeof(address);
	const int fd = accept4(listener, (struct sockaddr *)&address, &size, SOCKET_FLAGS);

	if (fd < 0)
		return -errno;
	tune(fd);
	describe(peer, &address, size);
	return fd;
}

int socket_connect(const struct endpoint *endpoint, uint64_t timeout_ns, struct error *error)
{
	return open_socket(endpoint, timeout_ns, error);
}

int socket_connect_path(const char *path, struct error *error)
{
	struct sockaddr_un address = { AF_UNIX };

	if (strlen(path) >= sizeof(address.sun_path))
		return error_system(error, ENAMETOOLONG, "cannot connect to %s", path);
	memcpy(address.sun_path, path, strlen(path) + 1);

	const int fd = socket(AF_UNIX, SOCK_STREAM | SOCKET_FLAGS, 0);

	if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0)
		return fd;

	const int result = error_system(error, errno, "cannot connect to %s", path);

	file_close(fd);
	return result;
}

/*
 * A threaded echo server on loopback that marks its work with libweft.
 *
 *	cc server.c $(pkg-config --cflags --libs weft) -pthread -o server
 *	WEFT_SOCKET=/tmp/server.sock ./server 7000 &
 *	weft collect server.toml -d 10s
 */
#include <arpa/inet.h>
#include <ctype.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <weft.h>

struct client {
	int fd;
	weft_span life;
};

static int clients;

static void shout(char *text, size_t size)
{
	WEFT_SPAN(WEFT_DEBUG, "echo", "shout");
	for (size_t i = 0; i < size; i++)
		text[i] = (char)toupper((unsigned char)text[i]);
}

static void *serve(void *argument)
{
	struct client *client = argument;
	char text[4096];

	for (ssize_t size; (size = read(client->fd, text, sizeof(text))) > 0;) {
		WEFT_SPAN(WEFT_INFO, "echo", "request", WEFT_INT("bytes", size));
		shout(text, (size_t)size);
		if (send(client->fd, text, (size_t)size, MSG_NOSIGNAL) < size)
			WEFT_LOG(WEFT_WARN, "echo", "client %d did not take its reply", client->fd);
	}

	/* A label or a value is not evaluated while nothing records, so it must not do the work. */
	const int left = __atomic_sub_fetch(&clients, 1, __ATOMIC_RELAXED);

	WEFT_COUNTER(WEFT_INFO, "echo", "clients", left);
	WEFT_END(client->life);
	close(client->fd);
	free(client);
	return NULL;
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = { AF_INET,
				       htons(argc > 1 ? (uint16_t)strtoul(argv[1], NULL, 10) : 0),
				       { htonl(INADDR_LOOPBACK) } };
	const int listener = socket(AF_INET, SOCK_STREAM, 0);
	pthread_t thread;

	if (bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(listener, 64) < 0 ||
	    getsockname(listener, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) }) <
		    0) {
		perror("server");
		return 1;
	}
	printf("port %u\n", ntohs(address.sin_port));
	fflush(stdout);
	for (int fd; (fd = accept(listener, NULL, NULL)) >= 0; pthread_detach(thread)) {
		struct client *client = malloc(sizeof(*client));
		const int now = __atomic_add_fetch(&clients, 1, __ATOMIC_RELAXED);

		if (!client)
			abort();
		*client = (struct client){ fd, WEFT_BEGIN_ASYNC(WEFT_INFO, "echo", "connection",
								WEFT_INT("fd", fd)) };
		WEFT_COUNTER(WEFT_INFO, "echo", "clients", now);
		if (pthread_create(&thread, NULL, serve, client))
			abort();
	}
	return 1;
}

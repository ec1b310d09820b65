/* What a receiver and a puller are sent. An input's first byte gives the size of each write, or
 * the command. */
#include <pthread.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "fuzz.h"
#include "remote/receiver.h"

enum {
	CONNECTIONS = 2,
	PIECE_UNIT_BYTES = 61
};

/* It comes twice, so that the second connection resumes the first. */
static void receive(struct cursor stream, uint8_t piece)
{
	struct receiver *receiver;
	struct error error;
	int ends[CONNECTIONS][2];

	if (receiver_create(&(struct receiver_options){ "inbox" }, &receiver, &error) < 0)
		abort();
	for (size_t i = 0; i < CONNECTIONS; i++) {
		if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends[i]) < 0)
			abort();
		receiver_add(receiver, ends[i][0], &(struct endpoint){ "fuzz" });
		for (struct cursor rest = stream; cursor_left(&rest);) {
			const size_t size =
				MIN((piece + 1U) * PIECE_UNIT_BYTES, cursor_left(&rest));

			send(ends[i][1], cursor_take(&rest, size).at, size, MSG_NOSIGNAL);
			receiver_step(receiver, 0);
		}
	}
	for (size_t i = 0; i < CONNECTIONS; i++)
		close(ends[i][1]);
	while (receiver_step(receiver, 0))
		continue;
	receiver_destroy(receiver);
	fuzz_empty("inbox");
}

void fuzz_recv(struct cursor input)
{
	const uint8_t piece = cursor_byte(&input);
	struct buffer stream = { 0 };

	fuzz_seal(input, &stream);
	receive(cursor_over(stream.data, stream.size), piece);
	buffer_free(&stream);
}

void fuzz_uftrace_recv(struct cursor input)
{
	const uint8_t piece = cursor_byte(&input);

	receive(input, piece);
}

static int listener;

static void *push(void *context)
{
	const struct buffer *stream = context;
	const int fd = accept(listener, NULL, NULL);
	char ignored[4096];

	send(fd, stream->data, stream->size, MSG_NOSIGNAL);
	shutdown(fd, SHUT_WR);
	while (read(fd, ignored, sizeof(ignored)) > 0)
		continue;
	close(fd);
	return NULL;
}

void fuzz_pull(struct cursor input)
{
	static const char *const commands[] = {
		"trace -o /dev/null -e *:*//stack/pull=port/,profile//pull=port/",
		"trace -o /dev/null --json --clock-offset -1s -e *:*//pull=port/",
		"multi-trace --cycle --than 0 --detail -e *:*//pull=port/push=again/",
	};
	const uint8_t choice = cursor_byte(&input);
	const struct sockaddr_un address = { AF_UNIX, "port" };
	struct buffer stream = { 0 };
	pthread_t thread;

	fuzz_seal(input, &stream);
	listener = socket(AF_UNIX, SOCK_STREAM, 0);
	if (bind(listener, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(listener, 1) < 0 || pthread_create(&thread, NULL, push, &stream) != 0)
		abort();
	fuzz_command(commands[choice % COUNT_OF(commands)]);
	pthread_join(thread, NULL);
	close(listener);
	buffer_free(&stream);
	fuzz_empty(".");
}

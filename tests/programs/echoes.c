/*
 * usage: echoes serve SOCKET | echoes ask SOCKET COUNT. Both ends of an exchange of numbered
 * requests. A server prints "ready". The request takes 2 ms to arrive, as it might over a network.
 */
#include "case.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

TRACED void send_request(int fd, int number)
{
	CHECK(write(fd, &number, sizeof(number)) == sizeof(number));
}

TRACED void got_answer(int number)
{
	CHECK(number >= 0);
}

TRACED void got_request(int number)
{
	CHECK(number >= 0);
}

static void serve(int fd)
{
	for (int number; read(fd, &number, sizeof(number)) == sizeof(number);) {
		usleep(2000);
		got_request(number);
		usleep(2000);
		CHECK(write(fd, &number, sizeof(number)) == sizeof(number));
	}
}

int main(int argc, char **argv)
{
	struct sockaddr_un address = { AF_UNIX };
	const int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	CHECK(argc >= 3);
	strncpy(address.sun_path, argv[2], sizeof(address.sun_path) - 1);
	if (strcmp(argv[1], "serve") == 0) {
		CHECK(bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0);
		CHECK(listen(fd, 1) == 0);
		dprintf(STDOUT_FILENO, "ready\n");
		serve(accept(fd, NULL, NULL));
		return 0;
	}
	CHECK(argc == 4 && connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0);
	for (int i = 0, number; i < strtol(argv[3], NULL, 10); i++) {
		send_request(fd, i);
		CHECK(read(fd, &number, sizeof(number)) == sizeof(number));
		got_answer(number);
	}
	return 0;
}

/*
 * usage: pause PORT. Pings the redis-server on that loopback port until standard input closes, then
 * prints the longest wait for an answer, in nanoseconds.
 */
#include <arpa/inet.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

int main(int argc, char **argv)
{
	const int fd = socket(AF_INET, SOCK_STREAM, 0);
	const struct sockaddr_in address = {
		.sin_family = AF_INET,
		.sin_port = htons(argc == 2 ? (uint16_t)strtol(argv[1], NULL, 10) : 0),
		.sin_addr.s_addr = htonl(INADDR_LOOPBACK),
	};
	long longest_ns = 0;
	char answer[16];

	if (connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
		return 1;
	while (poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 0) == 0) {
		const long start_ns = now_ns();

		if (write(fd, "PING\r\n", 6) != 6 || read(fd, answer, sizeof(answer)) <= 0)
			return 1;

		const long wait_ns = now_ns() - start_ns;

		longest_ns = wait_ns > longest_ns ? wait_ns : longest_ns;
		usleep(100);
	}
	printf("%ld\n", longest_ns);
	return 0;
}

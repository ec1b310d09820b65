/* usage: syscalls COUNT getppid|read. Prints the nanoseconds that each took. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int argc, char **argv)
{
	const long count = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
	const int fd = argc == 3 && argv[2][0] == 'r' ? open("/dev/zero", O_RDONLY) : -1;
	const double start_ns = now_ns();
	char byte;

	for (long i = 0; i < count; i++)
		if (fd < 0 ? getppid() < 0 : read(fd, &byte, 1) != 1)
			return 1;
	printf("%f\n", (now_ns() - start_ns) / (double)count);
	return 0;
}

/* Makes long reads and writes in several threads until its input ends, and checks their counts. */
#include "case.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/random.h>

#include "sockets.h"

enum {
	BYTES = 1 << 20
};

static char pattern[BYTES];
static int ends[2];

static void *read_devices(void *unused)
{
	static char bytes[BYTES];
	const int zero = open("/dev/zero", O_RDONLY), random = open("/dev/urandom", O_RDONLY);

	for (;;)
		CHECK(read(zero, bytes, BYTES) == BYTES && read(random, bytes, BYTES) == BYTES &&
		      getrandom(bytes, BYTES, 0) == BYTES);
}

static void *send_all(void *unused)
{
	for (;;)
		CHECK(write(ends[0], pattern, BYTES) == BYTES);
}

static void *receive_all(void *unused)
{
	static char bytes[BYTES];

	for (;;)
		CHECK(recv(ends[1], bytes, BYTES, MSG_WAITALL) == BYTES &&
		      memcmp(bytes, pattern, BYTES) == 0);
}

int main(void)
{
	pthread_t thread;

	CHECK(getrandom(pattern, BYTES, 0) == BYTES);
	tcp_pair(ends);
	pthread_create(&thread, NULL, read_devices, NULL);
	pthread_create(&thread, NULL, send_all, NULL);
	pthread_create(&thread, NULL, receive_all, NULL);
	CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
	getchar();
	_exit(0);
}

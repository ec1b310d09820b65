/*
 * usage: uring_workers worker|sqpoll|pending
 * Waits for two requests: one that is done at once, and one that takes five bytes from standard
 * input.
 */
#include <stdio.h>
#include <string.h>

#include "uring.h"

int main(int argc, char **argv)
{
	struct uring ring = uring_open(strcmp(argv[1], "sqpoll") == 0 ? IORING_SETUP_SQPOLL : 0);
	char bytes[5];
	int ends[2];

	checked(pipe(ends));
	uring_add(&ring, (struct io_uring_sqe){ IORING_OP_NOP });
	if (strcmp(argv[1], "pending") == 0)
		uring_add(&ring, (struct io_uring_sqe){ IORING_OP_READ, .off = -1,
							.addr = (unsigned long)bytes, .len = 5 });
	else
		uring_add(&ring, (struct io_uring_sqe){ IORING_OP_SPLICE, .fd = ends[1], .off = -1,
							.splice_off_in = -1, .len = 5 });
	checked(write(STDOUT_FILENO, "ready\n", 6));

	const long submitted = syscall(SYS_io_uring_enter, ring.fd, 2, 2,
				       IORING_ENTER_GETEVENTS | IORING_ENTER_SQ_WAKEUP, 0, 0);

	printf("%ld %ld\n", submitted, uring_results(&ring));
	return 0;
}

/* Makes the syscalls whose arguments 32-bit Arm lays out its own way. test_syscalls.py has the
 * lines. */
#include "bare_syscall.h"

static struct {
	unsigned events;
	unsigned long long data;
} event = { 1, 0x1122334455 }, ready[2];
static long long room[32];

void _start(void)
{
	const long fd = CALL(5, (long)"made", 0100 | 2 | 0400000, 0640);
	const long epoll = CALL(357, 0);

	CALL(5, (long)".", 040000);
	CALL(194, fd, 99, 5, 1);
	CALL(181, fd, (long)"abc", 3, 99, 7, 0);
	CALL(197, fd, (long)room);
	CALL(270, fd, 4, 1, 0, 2, 0);
	CALL(251, epoll, 1, CALL(356, 1, 0), (long)&event);
	CALL(252, epoll, (long)ready, 2, 0);
	CALL(146, 1, (long)(const long[]){ (long)"hi", 2 }, 1);
	CALL(6, 77);
	CALL(0xf0005, 0x1000);
	CALL(248, 0);
}

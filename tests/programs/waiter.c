/* Waits for input in epoll_wait, which a debugger's stop would make fail with EINTR. */
#include "case.h"

#include <sys/epoll.h>
#include <unistd.h>

int main(void)
{
	const int fd = epoll_create1(0);
	struct epoll_event event = { .events = EPOLLIN };

	CHECK(epoll_ctl(fd, EPOLL_CTL_ADD, STDIN_FILENO, &event) == 0);
	CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
	CHECK(epoll_wait(fd, &event, 1, -1) == 1);
	return 0;
}

/* spawn() takes 1 ms in the parent. In the child it never returns, and makes many calls. */
#include "case.h"

#include <sys/wait.h>
#include <unistd.h>

static volatile long sum;

TRACED void tiny(long x)
{
	sum += x * 3 + 1;
}

TRACED void spawn(void)
{
	if (fork() == 0) {
		for (long i = 0; i < 12000000; i++)
			tiny(i);
		_exit(0);
	}
	usleep(1000);
}

int main(void)
{
	spawn();
	wait(NULL);
	return 0;
}

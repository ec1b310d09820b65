/* Makes a syscall and a page fault under known functions; or with an argument, only computes there.
 */
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, noclone))

static volatile long sink;

KEPT void touch(char *page)
{
	*page = 1;
	sink++;
}

KEPT void inner(void)
{
	/* The frame's address is then an expression. */
	volatile char aligned[64] __attribute__((aligned(64))), varying[sink % 8 + 1];

	aligned[0] = varying[0] = 0;
	sink += getppid();
}

KEPT void handler(int number)
{
	inner();
	sink += number;
}

KEPT void spin(void)
{
	while (clock() < CLOCKS_PER_SEC / 4)
		for (int i = 0; i < 1000000; i++)
			sink++;
}

KEPT void outer(int computes)
{
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	printf("%p\n", page);
	touch(page);
	inner();
	signal(SIGUSR1, handler);
	raise(SIGUSR1);
	if (computes)
		spin();
	sink++;
}

int main(int argc, char **argv)
{
	outer(argc > 1);
	return sink < 0;
}

/*
 * A parent, a child and a grandchild. It prints "ready" when all three run. For each byte on
 * standard input, each of them works once, the grandchild forks one more that does, and then
 * it prints "done". A process prints its id when it has worked.
 */
#include "case.h"

#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void *volatile kept;

TRACED void work(void)
{
	const clock_t end = clock() + CLOCKS_PER_SEC / 20;

	while (clock() < end)
		for (volatile int i = 0; i < 100000; i++)
			continue;
	CHECK((kept = malloc(1)));
	printf("%d\n", getpid());
	CHECK(chdir(".") == 0);
}

int main(void)
{
	int generation = 0, orders[2];
	char byte;

	setvbuf(stdout, NULL, _IOLBF, 0);
	for (; generation < 2; generation++) {
		CHECK(pipe(orders) == 0);
		if (fork())
			break;
		CHECK(dup2(orders[0], STDIN_FILENO) == 0 && close(orders[1]) == 0);
	}
	if (generation == 2)
		puts("ready");
	while (read(STDIN_FILENO, &byte, 1) == 1) {
		work();
		if (generation < 2) {
			CHECK(write(orders[1], &byte, 1) == 1);
		} else if (fork()) {
			wait(NULL);
			puts("done");
		} else {
			work();
			return 0;
		}
	}
	if (generation < 2)
		close(orders[1]);
	wait(NULL);
	return 0;
}

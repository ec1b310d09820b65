/*
 * usage: long_run ROUNDS. Each round makes 1,000 calls and a syscall, in each of two threads. Three
 * rounds of the first thread sleep, for 300, 200 and 100 ms. Some rounds end with a longjmp.
 */
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <unistd.h>

#define TRACED __attribute__((noipa))

static long rounds;

static TRACED long leaf(long x)
{
	return x + 1000;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static TRACED long tree(long depth)
{
	const long left = depth ? tree(depth - 1) : leaf(depth);

	return depth ? left ^ tree(depth - 1) : left;
}

static TRACED void jump(jmp_buf back)
{
	longjmp(back, 1);
}

static TRACED void nap(long ms)
{
	usleep((useconds_t)ms * 1000);
}

static TRACED void one_round(long number, int is_first)
{
	jmp_buf back;

	tree(8);
	for (long i = 0; i < 232; i++)
		leaf(i);
	getppid();
	if (is_first && number && number % (rounds / 4) == 0)
		nap(400 - 100 * (number / (rounds / 4)));
	if (number % 100 == 0 && !setjmp(back))
		jump(back);
}

static TRACED void *work(void *is_first)
{
	for (long number = 0; number < rounds; number++)
		one_round(number, is_first != NULL);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t other;

	rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 4;
	pthread_create(&other, NULL, work, NULL);
	work(&other);
	return pthread_join(other, NULL);
}

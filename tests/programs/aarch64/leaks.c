/* Each function whose name starts with "leak_" loses one block. */
#include <signal.h>
#include <stdlib.h>

#define APART __attribute__((noinline))

void *volatile sink;
volatile int zero;

APART void leak_plainly(void)
{
	sink = malloc(101);
}

APART void leak_in_large_frame(void)
{
	volatile char room[70000];

	room[zero] = 1;
	sink = malloc(102);
}

APART void leak_in_variable_frame(void)
{
	volatile char room[zero + 100];

	room[zero] = 1;
	sink = calloc(1, 103);
}

APART void leak_in_handler(int signal)
{
	sink = malloc(104);
}

APART void middle(void)
{
	leak_plainly();
	leak_in_large_frame();
	leak_in_variable_frame();
	raise(SIGUSR1);
	free(sink = malloc(105));
	zero = 0;
}

int main(void)
{
	signal(SIGUSR1, leak_in_handler);
	middle();
	return zero;
}

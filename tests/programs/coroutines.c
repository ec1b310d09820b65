/* Two coroutines, of which inside() starts one. Each calls its own function before and after a
 * yield. */
#include <ucontext.h>

static ucontext_t home, contexts[2];
static char stacks[2][65536];

void of_inner(void)
{
}

void of_outer(void)
{
}

void of_main(void)
{
}

void inner(void)
{
	of_inner();
	swapcontext(&contexts[0], &home);
	of_inner();
}

void outer(void)
{
	of_outer();
	swapcontext(&contexts[1], &home);
	of_outer();
}

void start(int index, void (*body)(void))
{
	getcontext(&contexts[index]);
	contexts[index].uc_stack = (stack_t){ stacks[index], 0, sizeof(stacks[index]) };
	contexts[index].uc_link = &home;
	makecontext(&contexts[index], body, 0);
	swapcontext(&home, &contexts[index]);
}

void inside(void)
{
	start(0, inner);
}

int main(void)
{
	inside();
	of_main();
	start(1, outer);
	swapcontext(&home, &contexts[0]);
	of_main();
	swapcontext(&home, &contexts[1]);
	return 0;
}

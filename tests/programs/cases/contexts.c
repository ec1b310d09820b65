/* Two fibers on swapcontext, which the main thread runs first and another thread finishes. */
#include "../case.h"

#include <pthread.h>
#include <ucontext.h>

enum {
	STACK_BYTES = 65536,
	ROUNDS = 4
};

static ucontext_t scheduler, fibers[2];

TRACED void work(void)
{
	BUSY();
}

TRACED void yield(int self)
{
	swapcontext(&fibers[self], &scheduler);
	work();
	BUSY();
}

TRACED void first(void)
{
	for (int i = 0; i < ROUNDS; i++) {
		printf("first %d\n", i);
		yield(0);
	}
	BUSY();
}

TRACED void second(void)
{
	for (int i = 0; i < ROUNDS; i++) {
		work();
		yield(1);
	}
	BUSY();
}

TRACED void resume(int fiber)
{
	swapcontext(&scheduler, &fibers[fiber]);
	work();
	BUSY();
}

TRACED void *finisher(void *unused)
{
	for (int i = 0; i < 2 * (ROUNDS - 1); i++)
		resume(i % 2);
	return unused;
}

int main(void)
{
	char local_stack[STACK_BYTES];
	static char static_stack[STACK_BYTES];
	pthread_t thread;

	for (int i = 0; i < 2; i++) {
		getcontext(&fibers[i]);
		fibers[i].uc_stack = (stack_t){ .ss_sp = i ? local_stack : static_stack,
						.ss_size = STACK_BYTES };
		fibers[i].uc_link = &scheduler;
		makecontext(&fibers[i], i ? second : first, 0);
	}
	for (int i = 0; i < 4; i++)
		resume(i % 2);
	pthread_create(&thread, NULL, finisher, NULL);
	pthread_join(thread, NULL);
	EXPECT("first/yield/work", ROUNDS);
	EXPECT("second/yield/work", ROUNDS);
	EXPECT("second/work", ROUNDS);
	EXPECT("main/resume/work", 4);
	EXPECT("finisher/resume/work", 2 * (ROUNDS - 1));
	return 0;
}

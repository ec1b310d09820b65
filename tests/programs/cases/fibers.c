/* Fibers on neighbouring stacks, with a switch written by hand, that pass control to each other. */
#include "../case.h"

#include <pthread.h>

enum {
	STACK_WORDS = 4096,
	FIBERS = 3,
	ROUNDS = 5
};

void switch_stack(void **from, void *to);
/* In a stripped program, only unwind information shows that it is a function. */
#ifdef STRIPPED
#define CFI(text) ".cfi_" text "\n"
#else
#define CFI(text)
#endif
/* clang-format off */
#ifdef __aarch64__
#define SAVED_REGISTERS 10
#define RETURN_WORD 1
#define PAIRS(op) \
	op " x19, x20, [sp]\n" op " x21, x22, [sp, 16]\n" op " x23, x24, [sp, 32]\n" \
	op " x25, x26, [sp, 48]\n" op " x27, x28, [sp, 64]\n" op " x29, x30, [sp, 80]\n"
__asm__(".text\n.globl switch_stack\n.type switch_stack, @function\nswitch_stack:\n" CFI("startproc")
	"sub sp, sp, 96\n" CFI("adjust_cfa_offset 96") PAIRS("stp")
	"mov x2, sp; str x2, [x0]; mov sp, x1\n"
	PAIRS("ldp") "add sp, sp, 96\n" CFI("adjust_cfa_offset -96")
	"ret\n" CFI("endproc") ".size switch_stack, . - switch_stack");
#else
#define SAVED_REGISTERS 6
#define RETURN_WORD 0
__asm__(".text\n.globl switch_stack\n.type switch_stack, @function\nswitch_stack:\n" CFI("startproc")
	".irp r, rbp, rbx, r12, r13, r14, r15\npush %\\r\n" CFI("adjust_cfa_offset 8") ".endr\n"
	"mov %rsp, (%rdi); mov %rsi, %rsp\n"
	".irp r, r15, r14, r13, r12, rbx, rbp\npop %\\r\n" CFI("adjust_cfa_offset -8") ".endr\n"
	"ret\n" CFI("endproc") ".size switch_stack, . - switch_stack");
#endif
/* clang-format on */

static void *stacks[FIBERS][STACK_WORDS] __attribute__((aligned(16)));
static void *saved[FIBERS + 1];
static int current = FIBERS;

TRACED void work(void)
{
	printf("%d", current);
}

TRACED void pass(void)
{
	const int from = current;

	current = (current + FIBERS) % (FIBERS + 1);
	switch_stack(&saved[from], saved[current]);
	work();
	BUSY();
}

TRACED void fiber(void)
{
	for (volatile long turns = 0;; turns++) {
		work();
		pass();
	}
}

TRACED void *other_thread(void *unused)
{
	pass();
	BUSY();
	return unused;
}

int main(void)
{
	pthread_t thread;

	for (int i = 0; i < FIBERS; i++) {
		stacks[i][STACK_WORDS - 2 + RETURN_WORD] = (void *)fiber;
		saved[i] = &stacks[i][STACK_WORDS - 2 - SAVED_REGISTERS];
	}
	for (int i = 0; i < ROUNDS; i++) {
		pass();
		pthread_create(&thread, NULL, other_thread, NULL);
		pthread_join(thread, NULL);
	}
	EXPECT("fiber/work", FIBERS * 2 * ROUNDS);
	EXPECT("fiber/pass/work", FIBERS * (2 * ROUNDS - 1));
	EXPECT("main/pass/work", ROUNDS);
	EXPECT("other_thread/pass/work", ROUNDS);
	return 0;
}

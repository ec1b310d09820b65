/* Loads every register, calls a function that touches none, and checks them all, in and after it.
 */
#include "case.h"

#include <string.h>

enum {
	ROUNDS = 400000,
	GENERAL = 15
};

struct registers {
	unsigned char vectors[16][32];
	unsigned long general[GENERAL];
} wanted, inside, after;

void probe(void);

/* clang-format off */
#define EACH_GENERAL ".set at, 512\n.irp r, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15\n"
#define EACH_VECTOR ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
#define STORE(to) \
	EACH_GENERAL "mov %\\r, " to "+at(%rip)\n.set at, at + 8\n.endr\n" \
	EACH_VECTOR "vmovdqu %ymm\\n, " to "+32*\\n(%rip)\n.endr\n"

__asm__(".text\n.type callee, @function\ncallee:\n" STORE("inside") "ret\n.size callee, . - callee\n"
	".type probe, @function\nprobe:\n"
	"push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15; push %rax\n"
	EACH_GENERAL "mov wanted+at(%rip), %\\r\n.set at, at + 8\n.endr\n"
	EACH_VECTOR "vmovdqu wanted+32*\\n(%rip), %ymm\\n\n.endr\n"
	"call callee\n" STORE("after")
	"pop %rax; pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; vzeroupper; ret\n"
	".size probe, . - probe");
/* clang-format on */

int main(void)
{
	for (size_t i = 0; i < sizeof(wanted); i++)
		((unsigned char *)&wanted)[i] = (unsigned char)(i * 7 + i / 256);
	for (unsigned long i = 0; i < ROUNDS; i++) {
		wanted.general[i % GENERAL] += i;
		probe();
		CHECK(memcmp(&wanted, &inside, sizeof(wanted)) == 0 &&
		      memcmp(&wanted, &after, sizeof(wanted)) == 0);
	}
	EXPECT("main/probe/callee", ROUNDS);
	return 0;
}

/*
 * Loads every register and the flags, calls a function that touches none, and checks them all, in
 * and after it. With -DSCALABLE the vectors are SVE's, with the predicates.
 */
#include "../case.h"

#include <string.h>

enum {
	ROUNDS = 300,
	GENERAL = 30
};

struct registers {
	unsigned long general[GENERAL], flags, unused;
	unsigned char vectors[34 * 256];
};

/* The assembly has a copy at its stack pointer, since no register is free. */
struct three {
	struct registers wanted, inside, after;
};

void probe(void);
void run_below(const struct three *in, struct three *out, unsigned long size);

/* clang-format off */
#define EACH ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define EACH_GENERAL EACH ",16,17,18,19,20,21,22,23,24,25,26,27,28,29\n"
#define EACH_VECTOR EACH ",16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
#ifdef SCALABLE
#define VECTORS(op) EACH_VECTOR op " z\\n, [x0, 2 + \\n, mul vl]\n.endr\n" EACH "\n" op " p\\n, [x0, \\n, mul vl]\n.endr\n"
#else
#define VECTORS(op) EACH_VECTOR op " q\\n, [x0, 16 * \\n]\n.endr\n"
#endif
#define GENERALS(op, at) EACH_GENERAL op " x\\n, [sp, " at " + 8 * \\n]\n.endr\n"
#define KEPT(op) \
	".irp n, 18,19,20,21,22,23,24,25,26,27,28,29,30\n" op " x\\n, [sp, 8 * (\\n - 18)]\n.endr\n" \
	".irp n, 8,9,10,11,12,13,14,15\n" op " d\\n, [sp, 8 * (\\n + 5)]\n.endr\n"
#define POINT(at) "mov x0, " at " + 256; add x0, sp, x0\n"
#define STORE(at) \
	GENERALS("str", at) "mrs x0, nzcv; str x0, [sp, " at " + 240]\n" POINT(at) VECTORS("str") \
	"ldr x0, [sp, " at "]\n"

__asm__(".arch armv8-a+sve\n.text\n.type callee, @function\ncallee:\n" STORE("8960") "ret\n.size callee, . - callee\n"
	".type probe, @function\nprobe:\n"
	"str x30, [sp, 248]\n" POINT("0") VECTORS("ldr") "ldr x0, [sp, 240]; msr nzcv, x0\n" GENERALS("ldr", "0")
	"bl callee\n" STORE("17920") "ldr x30, [sp, 248]; ret\n.size probe, . - probe\n"
	".type run_below, @function\nrun_below:\n"
	"sub sp, sp, 192\n" KEPT("str") "stp x1, x2, [sp, 176]; sub sp, sp, x2\n"
	"mov x1, x0; mov x0, sp; bl memcpy; bl probe\n"
	"mov x2, 26880; add x0, sp, x2; ldr x0, [x0, 176]; mov x1, sp; bl memcpy\n"
	"mov x2, 26880; add sp, sp, x2\n" KEPT("ldr") "add sp, sp, 192; ret\n.size run_below, . - run_below");
/* clang-format on */

static int are_same(const struct registers *a, const struct registers *b)
{
	return memcmp(a->general, b->general, sizeof(a->general)) == 0 && a->flags == b->flags &&
	       memcmp(a->vectors, b->vectors, sizeof(a->vectors)) == 0;
}

int main(void)
{
	static struct three in, out;

	_Static_assert(sizeof(in) == 26880, "the assembly's offsets");
	for (size_t i = 0; i < sizeof(in.wanted); i++)
		((unsigned char *)&in.wanted)[i] = (unsigned char)(i * 7 + i / 256);
	in.inside = in.after = in.wanted;
	for (unsigned long i = 0; i < ROUNDS; i++) {
		in.wanted.general[i % GENERAL] += i;
		in.wanted.flags = i % 16 << 28;
		run_below(&in, &out, sizeof(in));
		CHECK(are_same(&in.wanted, &out.inside) && are_same(&in.wanted, &out.after));
	}
	EXPECT("main/run_below/probe/callee", ROUNDS);
	return 0;
}

/*
 * Takes a signal after every instruction of some calls, and unwinds from its handler. Each
 * backtrace must hold the same callers. With -DLIBUNWIND, GNU's libunwind takes them.
 */
#include "case.h"

#include <signal.h>
#include <string.h>
#include <ucontext.h>
#include <unwind.h>
#ifdef LIBUNWIND
#define UNW_LOCAL_ONLY
#include <libunwind.h>
#endif

#ifdef __aarch64__
#include "aarch64/stepper.h"
#else
#define TRAP_FLAG 0x100
#define SET_TRAP_FLAG(flag)                                                                        \
	__builtin_ia32_writeeflags_u64((__builtin_ia32_readeflags_u64() & ~TRAP_FLAG) | (flag))
#define PREPARE_STEPS()
#endif

static void *volatile callers[2];
static volatile int steps, whole, foreign;
static char text[] = "some text";

struct walk {
	int found;
};

static void note(struct walk *walk, void *address)
{
	walk->found += walk->found < 2 && address == callers[walk->found];
}

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *walk)
{
	note(walk, (void *)_Unwind_GetIP(context));
	return _URC_NO_REASON;
}

static void on_step(int signal, siginfo_t *info, void *context)
{
	extern const char __executable_start[], etext[];
	const char *at = INTERRUPTED_AT(context);
	struct walk walk = { 0 };

#ifdef LIBUNWIND
	unw_context_t here;
	unw_cursor_t cursor;
	unw_word_t address;

	/* Its cache takes a return address and a signal's address for the same place. */
	unw_set_caching_policy(unw_local_addr_space, UNW_CACHE_NONE);
	unw_getcontext(&here);
	unw_init_local(&cursor, &here);
	while (unw_step(&cursor) > 0 && unw_get_reg(&cursor, UNW_REG_IP, &address) == 0)
		note(&walk, (void *)address);
#else
	_Unwind_Backtrace(visit, &walk);
#endif
	steps++;
	whole += walk.found == 2;
	if (at < __executable_start || at >= etext)
		foreign++;
}

TRACED long leaf(long x)
{
	return x < 0 ? -x : x * 3;
}

#ifdef __aarch64__
TRACED long crowded(long x)
{
	return x ? x + 60 : steps;
}
#else
/* Its return has room only for a short jump, and the island can lie only in its own code, with a
 * deeper frame. */
__asm__(".text; .balign 4096; .type crowded, @function; crowded: .cfi_startproc\n"
	"push %rbx; .cfi_adjust_cfa_offset 8; .rept 60; add $1, %rdi; .endr; pop %rbx; "
	".cfi_adjust_cfa_offset -8\n"
	"test %rdi, %rdi; jne 1f; inc %edi; 1: mov %edi, %eax; ret; .cfi_endproc; .size crowded, . "
	"- crowded\n"
	".type after, @function; after: .cfi_startproc; .rept 60; add $1, %rdi; .endr; ret; "
	".cfi_endproc; .size after, . - after");
long crowded(long x);
#endif

TRACED long jumps_on(long x)
{
	return x ? (long)strlen(text + x) : leaf(x);
}

TRACED long saves_registers(long x)
{
	const long a = leaf(x), b = jumps_on(a - 2), c = jumps_on(0) + crowded(1);

	return a * b + c + (long)strnlen(text, (size_t)b);
}

/* Its frame can be found only through the frame pointer, which the runtime must give back. */
TRACED long stepped(int size, long flag)
{
	volatile char room[size];

	callers[0] = __builtin_return_address(0);
	SET_TRAP_FLAG(flag);
	room[0] = (char)saves_registers(1);
	SET_TRAP_FLAG(0);
	return room[0];
}

TRACED long outer(long flag)
{
	callers[1] = __builtin_return_address(0);
	return stepped(100, flag) + 1;
}

int main(void)
{
	sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = on_step, .sa_flags = SA_SIGINFO },
		  NULL);
	printf("%ld\n", outer(0));
	raise(SIGTRAP);
	steps = 0;
	PREPARE_STEPS();
	printf("%ld\n", outer(TRAP_FLAG));
	printf("%d backtraces were cut\n", steps - whole);
	fprintf(stderr, "steps elsewhere: %d\n", foreign);
	return 0;
}

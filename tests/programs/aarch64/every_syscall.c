/* Asks for every syscall of its table, under a filter that lets none of them happen. */
#include "bare_syscall.h"

#define MARK 0x77
/* strace 6.1 knows no later ones. */
#define LAST 450

/* If the fifth argument is MARK, it fails with EDOM. */
static const struct {
	unsigned short code;
	unsigned char if_true, if_false;
	unsigned value;
} filter[] = {
	{ 0x20, 0, 0, 48 }, { 0x15, 0, 1, MARK }, { 6, 0, 0, 0x50021 }, { 6, 0, 0, 0x7fff0000 }
};

void _start(void)
{
	const long program[] = { 4, (long)filter };

	CALL(NUMBER(167, 172), 38, 1);			       /* PR_SET_NO_NEW_PRIVS */
	if (CALL(NUMBER(167, 172), 22, 2, (long)program) == 0) /* PR_SET_SECCOMP */
		for (long number = 0; number <= LAST; number++)
			CALL(number, 0, 0, 0, 0, MARK);
	CALL(NUMBER(94, 248), 0);
}

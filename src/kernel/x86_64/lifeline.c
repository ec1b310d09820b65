#include "kernel/lifeline.h"

#include <errno.h>
#include <signal.h>

/* clang-format off */
static const uint8_t code[] = {
	0x0f, 0x05,				/* syscall */
	0xb8, SYS_rt_sigprocmask, 0, 0, 0,	/* mov $rt_sigprocmask, %eax */
	0xbf, SIG_SETMASK, 0, 0, 0,		/* mov $SIG_SETMASK, %edi */
	0x48, 0x89, 0xe6,			/* mov %rsp, %rsi */
	0x31, 0xd2,				/* xor %edx, %edx */
	0x41, 0xba, 8, 0, 0, 0,			/* mov $8, %r10d */
	0x0f, 0x05,				/* syscall */
	0x58, 0x58, 0x59, 0x5a, 0x5e, 0x5f,	/* pop the mask; rax, rcx, rdx, rsi, rdi */
	0x41, 0x58, 0x41, 0x59, 0x41, 0x5a,	/* pop r8, r9, r10 */
	0x41, 0x5b, 0x41, 0x5c, 0x9d,		/* pop r11, r12, the flags */
	0xc2, RED_ZONE_BYTES, 0,		/* ret $128 */
};
/* clang-format on */

int lifeline_prepare(struct lifeline *lifeline, const struct remote *remote, pid_t tid,
		     uint64_t signal_mask, struct registers *registers)
{
	const struct registers *r = registers;
	const bool restarts = registers_show_restart(r);
	const uint64_t number =
		(int64_t)r->result == -ERESTART_RESTARTBLOCK ? SYS_restart_syscall : r->syscall;
	const uint64_t saved[] = { signal_mask,
				   restarts ? number : r->result,
				   r->rcx,
				   r->rdx,
				   r->rsi,
				   r->rdi,
				   r->r8,
				   r->r9,
				   r->r10,
				   r->r11,
				   r->r12,
				   r->state,
				   restarts ? r->pc - SYSCALL_BYTES : r->pc };
	const uint64_t block = r->stack_pointer - RED_ZONE_BYTES - sizeof(saved);

	(void)tid;
	if (!lifeline->address)
		lifeline_place(lifeline, remote, code, sizeof(code));
	if (lifeline->planted_bytes && remote_write(remote, block, saved, sizeof(saved)) == 0)
		registers->stack_pointer = block;
	registers->pc = lifeline->address;
	return lifeline->address ? 0 : -ENOEXEC;
}

/* A syscall keeps the vector registers. */
void lifeline_finish(const struct lifeline *lifeline, pid_t tid)
{
	(void)lifeline;
	(void)tid;
}

/*
 * Before the stop, the kernel forgets the syscall's number, and rewinds a call that may restart: pc
 * is back at the svc and x0 is the first argument again. It keeps the result to itself, and after
 * the stop acts on it only if pc is still there. A thread that has yet to make a call looks the
 * same, and can be treated the same.
 *
 * Any other call has left its result in x0, and the kernel keeps the first argument apart.
 */
#include "kernel/interrupted_call.h"

#include <linux/futex.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "kernel/aarch64/signal_frames.h"
#include "kernel/proc.h"

#define DIGEST_FACTOR UINT64_C(0x9e3779b97f4a7c15)
#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))

/* The finisher has no unwind table here. */
bool interrupted_call_may_be_felt(void)
{
	return true;
}

struct seen_call interrupted_call_look(pid_t tid)
{
	SCOPED struct buffer text = { 0 };
	struct seen_call seen = { 0 };
	char *at;

	/* A thread that runs shows a word, and one that is blocked elsewhere shows -1. */
	file_load(&text, "/proc/%d/syscall", tid);
	seen.number = strtoull(buffer_string(&text), &at, 10);
	seen.is_known = *at == ' ' && (int64_t)seen.number >= 0;
	seen.first_argument = strtoull(at, &at, 16);
	while (seen.is_known && *at == ' ')
		seen.digest = (seen.digest + strtoull(at + 1, &at, 16)) * DIGEST_FACTOR;
	return seen;
}

static bool is_syscall_at(pid_t tid, uint64_t address)
{
	const uint64_t word =
		(uint64_t)ptrace(PTRACE_PEEKTEXT, tid, address - address % WORD_BYTES, 0);

	return (uint32_t)(word >> address % WORD_BYTES * 8) == SYSCALL_INSN;
}

/*
 * ptrace gives a syscall's arguments only at some kinds of stop, and goes by the stop's siginfo.
 * /proc gives them only if the thread has a syscall number, and setting one overwrites the first.
 */
static bool read_first_argument(pid_t tid, uint64_t *argument)
{
	const siginfo_t at_seccomp = { .si_signo = SIGTRAP,
				       .si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8 };
	struct __ptrace_syscall_info info = { 0 };
	siginfo_t own;

	if (ptrace(PTRACE_GETSIGINFO, tid, 0, &own) < 0 ||
	    ptrace(PTRACE_SETSIGINFO, tid, 0, &at_seccomp) < 0)
		return false;
	ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof(info), &info);
	ptrace(PTRACE_SETSIGINFO, tid, 0, &own);
	*argument = info.seccomp.args[0];
	return info.op == PTRACE_SYSCALL_INFO_SECCOMP;
}

static uint64_t signals_in(struct buffer *status, const char *field)
{
	return strtoull(proc_field(status, field), NULL, 16);
}

/*
 * Faults and libc's own two signals do not count: programs are not written to expect them. A thread
 * that still has the mask which it gave to its syscall has not been to a handler.
 */
static bool may_be_back_from_handler(pid_t tid)
{
	const uint64_t others = SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) |
				SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(__SIGRTMIN) |
				SIGNAL_BIT(__SIGRTMIN + 1);
	SCOPED struct buffer status = { 0 };
	uint64_t lasting_mask;

	return file_load(&status, "/proc/%d/status", tid) < 0 ||
	       ptrace(PTRACE_GETSIGMASK, tid, sizeof(lasting_mask), &lasting_mask) < 0 ||
	       ((signals_in(&status, "SigCgt") & ~others) &&
		signals_in(&status, "SigBlk") == lasting_mask);
}

/* Whether the thread is still in the call in which it was seen. */
static bool was_seen(const struct seen_call *seen, const struct registers *registers,
		     uint64_t first_argument)
{
	const uint64_t *x = registers->x,
		       rest[] = { x[1],		x[2], x[3], x[4], x[5], registers->stack_pointer,
				  registers->pc };
	uint64_t digest = 0;

	for (size_t i = 0; i < COUNT_OF(rest); i++)
		digest = (digest + rest[i]) * DIGEST_FACTOR;
	return seen->is_known && seen->number == x[8] && seen->first_argument == first_argument &&
	       (!seen->digest || seen->digest == digest);
}

/*
 * A thread that is just back from a signal handler stands in the same place, but the first argument
 * that the kernel has is rt_sigreturn's. Its call stays as the signal has ended it.
 */
static void recover_ended(const struct remote *remote, pid_t tid, const struct seen_call *seen,
			  struct registers *registers)
{
	uint64_t first_argument;

	if (!read_first_argument(tid, &first_argument) ||
	    (!was_seen(seen, registers, first_argument) && !seen->has_run_no_handler &&
	     may_be_back_from_handler(tid) && signal_frames_may_hold(remote, tid, registers)))
		return;
	registers->syscall = registers->x[8];
	registers->first_argument = first_argument;
	registers->origin = SYSCALL_RECOVERED;
}

void interrupted_call_recover(const struct remote *remote, pid_t tid, const struct seen_call *seen,
			      struct registers *registers)
{
	const uint64_t number = registers->x[8];

	if (registers_are_32_bit(registers) || number >= UINT16_MAX)
		return;
	if (is_syscall_at(tid, registers->pc)) {
		const bool ends_at_signal = number == SYS_ppoll || number == SYS_pselect6 ||
					    number == SYS_io_pgetevents;

		registers->syscall = number;
		registers->pc += SYSCALL_BYTES;
		registers->result = (uint64_t)(ends_at_signal ? -ERESTARTNOHAND : -ERESTARTSYS);
		registers->origin = SYSCALL_REWOUND;
	} else if (!seen->stays_cut && is_syscall_at(tid, registers->pc - SYSCALL_BYTES)) {
		recover_ended(remote, tid, seen, registers);
	}
}

/* These go on through restart_syscall, which keeps their deadline. */
bool interrupted_call_hides_result(const struct registers *registers)
{
	const int operation = (int)registers->x[1] & FUTEX_CMD_MASK;

	return registers->origin == SYSCALL_REWOUND &&
	       (registers->syscall == SYS_nanosleep || registers->syscall == SYS_clock_nanosleep ||
		(registers->syscall == SYS_futex && operation == FUTEX_WAIT && registers->x[3]));
}

bool interrupted_call_release(pid_t tid, const struct registers *registers, bool was_borrowed,
			      bool *is_shared_signal_taken)
{
	SCOPED struct buffer status = { 0 };
	uint64_t lasting_mask;

	if (!registers_show_restart(registers) || registers->origin == SYSCALL_AS_READ ||
	    (registers->origin == SYSCALL_REWOUND && !was_borrowed))
		return false;
	/* A signal that only the call unblocks must wait until the thread is in it again. */
	if (ptrace(PTRACE_GETSIGMASK, tid, sizeof(lasting_mask), &lasting_mask) == 0)
		ptrace(PTRACE_SETSIGMASK, tid, sizeof(lasting_mask), &lasting_mask);
	file_load(&status, "/proc/%d/status", tid);

	const uint64_t handled = signals_in(&status, "SigCgt") & ~signals_in(&status, "SigBlk");

	if (signals_in(&status, "SigPnd") & handled)
		return true;
	if (*is_shared_signal_taken)
		return false;
	*is_shared_signal_taken = signals_in(&status, "ShdPnd") & handled;
	return *is_shared_signal_taken;
}

/*
 * Before the stop, the kernel forgets the syscall's number, and rewinds a call that may restart: pc
 * is back at the svc and x0 is the first argument again. It keeps the result to itself, and after
 * the stop acts on it only if pc is still there. A thread that has yet to make a call looks the
 * same, and can be treated the same.
 *
 * Any other call has left its result in x0. The kernel still has the first argument, which /proc
 * shows for as long as the thread has a syscall number. Newer kernels overwrite it with x0 when
 * they are given that number, which leaves only what was seen before the stop.
 */
#include "kernel/interrupted_call.h"

#include <elf.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/file.h"
#include "kernel/proc.h"

#define DIGEST_FACTOR UINT64_C(0x9e3779b97f4a7c15)
#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))

bool interrupted_call_may_be_lost(void)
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

static void set_number(pid_t tid, int number)
{
	ptrace(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL,
	       &(struct iovec){ &number, sizeof(number) });
}

static uint64_t signals_in(struct buffer *status, const char *field)
{
	return strtoull(proc_field(status, field), NULL, 16);
}

/* Faults and libc's own two signals do not count: programs are not written to expect them. */
static bool catches_signals(pid_t tid)
{
	const uint64_t others = SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) |
				SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(__SIGRTMIN) |
				SIGNAL_BIT(__SIGRTMIN + 1);
	SCOPED struct buffer status = { 0 };

	return file_load(&status, "/proc/%d/status", tid) < 0 ||
	       (signals_in(&status, "SigCgt") & ~others);
}

/*
 * A thread that is just back from a signal handler stands in the same place, but the first argument
 * that the kernel has is rt_sigreturn's. Where that cannot be ruled out, the call stays as it has
 * ended, which is how one of the program's own signals would have ended it.
 */
static void recover_ended(pid_t tid, const struct seen_call *seen, struct registers *registers)
{
	const uint64_t number = registers->x[8];

	set_number(tid, (int)number);

	const struct seen_call last = interrupted_call_look(tid);
	const bool is_lost = last.first_argument == registers->result;
	const bool was_seen = seen->is_known && seen->number == number &&
			      (!seen->digest || seen->digest == last.digest) &&
			      (is_lost || seen->first_argument == last.first_argument);

	set_number(tid, -1);
	if (!last.is_known ||
	    (!was_seen && (is_lost || (!seen->has_run_no_handler && catches_signals(tid)))))
		return;
	registers->syscall = number;
	registers->first_argument = was_seen ? seen->first_argument : last.first_argument;
	registers->origin = SYSCALL_RECOVERED;
}

void interrupted_call_recover(pid_t tid, const struct seen_call *seen, struct registers *registers)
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
		recover_ended(tid, seen, registers);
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

static bool has_signal_to_handle(pid_t tid)
{
	SCOPED struct buffer status = { 0 };

	file_load(&status, "/proc/%d/status", tid);
	return (signals_in(&status, "SigPnd") | signals_in(&status, "ShdPnd")) &
	       signals_in(&status, "SigCgt") & ~signals_in(&status, "SigBlk");
}

bool interrupted_call_needs_entry(pid_t tid, const struct registers *registers, bool was_borrowed)
{
	return registers_show_restart(registers) &&
	       (registers->origin == SYSCALL_RECOVERED ||
		(registers->origin == SYSCALL_REWOUND && was_borrowed)) &&
	       has_signal_to_handle(tid);
}

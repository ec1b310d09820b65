/*
 * Arm has no flag with which a program traps after each instruction. So the program goes on in a
 * child, to which its parent sends SIGTRAP after each step.
 */
#pragma once

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile long trap_flag;

#define TRAP_FLAG 1
#define SET_TRAP_FLAG(flag)                                                                        \
	do {                                                                                       \
		if ((trap_flag = (flag)))                                                          \
			__asm__ volatile("brk 1");                                                 \
	} while (0)
#define PREPARE_STEPS() step_a_child()

static pid_t stepped_child;
static struct user_regs_struct stopped;

static void resume(int how, long signal)
{
	struct iovec place = { &stopped, sizeof(stopped) };
	int status;

	CHECK(ptrace(how, stepped_child, 0, signal) == 0 &&
	      waitpid(stepped_child, &status, 0) > 0 && WIFSTOPPED(status) &&
	      WSTOPSIG(status) == SIGTRAP &&
	      ptrace(PTRACE_GETREGSET, stepped_child, NT_PRSTATUS, &place) == 0);
}

static void skip_instruction(void)
{
	stopped.pc += 4;
	CHECK(ptrace(PTRACE_SETREGSET, stepped_child, NT_PRSTATUS,
		     &(struct iovec){ &stopped, sizeof(stopped) }) == 0);
}

static unsigned next_instruction(void)
{
	return (unsigned)ptrace(PTRACE_PEEKTEXT, stepped_child, stopped.pc, 0);
}

static void step(void)
{
	for (const unsigned long from = stopped.pc; stopped.pc == from;)
		resume(PTRACE_SINGLESTEP, 0);
}

/*
 * An exclusive store fails after any step, so the parent loads and stores for the child. Returns
 * for how many more steps a signal could come between the two.
 */
static int pass_exclusive(int open)
{
	for (unsigned bits; ((bits = next_instruction()) & 0xbfa07c00) == 0x88007c00;
	     skip_instruction()) {
		const unsigned long address = stopped.regs[bits >> 5 & 31],
				    mask = bits >> 30 & 1 ? -1UL : 0xffffffff,
				    word = (unsigned long)ptrace(PTRACE_PEEKDATA, stepped_child,
								 address, 0);

		open = bits >> 22 & 1 ? 8 : 0;
		if (!open)
			ptrace(PTRACE_POKEDATA, stepped_child, address,
			       (word & ~mask) | (stopped.regs[bits & 31] & mask));
		stopped.regs[(open ? bits : bits >> 16) & 31] = open ? word & mask : 0;
	}
	return open - !!open;
}

static void run_handler(void)
{
	for (resume(PTRACE_SYSCALL, SIGTRAP); stopped.regs[8] != SYS_rt_sigreturn;)
		resume(PTRACE_SYSCALL, 0);
	resume(PTRACE_SYSCALL, 0);
}

/* The recorder is stopped meanwhile, or it would take its patches out for this debugger. */
static void step_a_child(void)
{
	const pid_t recorder = getenv("RECORDER_IS_PARENT") ? getppid() : 0;
	int status;

	fflush(stdout);
	if (!(stepped_child = fork())) {
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		if (recorder)
			kill(recorder, SIGSTOP);
		raise(SIGSTOP);
		return;
	}
	waitpid(stepped_child, NULL, 0);
	resume(PTRACE_CONT, 0);
	skip_instruction();
	for (int open = 0; ptrace(PTRACE_PEEKDATA, stepped_child, &trap_flag, 0); step()) {
		if (!open)
			run_handler();
		open = pass_exclusive(open);
	}
	ptrace(PTRACE_DETACH, stepped_child, 0, 0);
	if (recorder)
		kill(recorder, SIGCONT);
	waitpid(stepped_child, &status, 0);
	exit(status != 0);
}

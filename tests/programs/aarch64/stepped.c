/*
 * At each instruction of outer() and of what it calls, a signal's handler calls getppid().
 * The parent steps its child, and prints how many times it did that.
 */
#include <elf.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))

volatile long sink;

APART long leaf(long n)
{
	return n * sink;
}

APART long roomy_leaf(long n)
{
	volatile char room[200];

	room[n] = 1;
	return room[n];
}

APART long large(long n)
{
	volatile char room[5000];

	room[n] = (char)leaf(n);
	return room[n];
}

APART long variable(long n)
{
	volatile char room[n + 1];

	room[n] = (char)roomy_leaf(n);
	return room[n];
}

APART long library(long n)
{
	struct timespec now;

	return clock_getres(CLOCK_MONOTONIC_COARSE, &now) + (long)strlen("text" + n);
}

APART long outer(long n)
{
	return large(n) + variable(n) + library(n) + 1;
}

static void handler(int signal)
{
	sink = getppid();
}

static struct user_regs_struct step(pid_t child, long signal)
{
	struct user_regs_struct registers;

	if (ptrace(PTRACE_SINGLESTEP, child, 0, signal) < 0 || waitpid(child, NULL, 0) < 0 ||
	    ptrace(PTRACE_GETREGSET, child, NT_PRSTATUS,
		   &(struct iovec){ &registers, sizeof(registers) }) < 0)
		exit(1);
	return registers;
}

int main(void)
{
	signal(SIGUSR1, handler);
	sink = outer(sink) & 0;

	const pid_t child = fork();

	if (!child) {
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		raise(SIGSTOP);
		_exit((int)outer(sink));
	}
	waitpid(child, NULL, 0);

	struct user_regs_struct at, now;
	int count = 0;

	while ((at = step(child, 0)).pc != (unsigned long)outer)
		continue;
	for (const unsigned long end = at.regs[30]; at.pc != end; at = step(child, 0), count++)
		for (now = step(child, SIGUSR1); now.pc != at.pc || now.sp != at.sp;)
			now = step(child, 0);
	kill(child, SIGKILL);
	printf("%d\n", count);
}

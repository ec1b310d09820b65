/* A stopped thread's registers, and how a syscall uses them. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <ucontext.h>

#include "arch/machine.h"

enum {
	ERESTARTSYS = 512,
	ERESTARTNOHAND = 514, /* restarts a syscall, unless a signal's handler runs first */
	ERESTART_RESTARTBLOCK = 516
};

/* In DWARF's order, with the instruction pointer as CFI_RETURN_ADDRESS. */
struct unwind_registers {
	uint64_t values[CFI_REGISTERS];
};

/* By ptrace. At a stop for a signal, see also kernel/interrupted_call.h. */
int registers_read(pid_t tid, struct registers *registers);
int registers_write(pid_t tid, const struct registers *registers);

void registers_get_arguments(const struct registers *registers, uint64_t args[6]);
void registers_set_arguments(struct registers *registers, const uint64_t args[6]);
/* Makes it a thread that is about to leave this syscall. */
void registers_set_syscall(struct registers *registers, uint64_t number, const uint64_t args[6]);
/* For a thread that is about to run a syscall instruction. `mark` goes in a spare register. */
void registers_load_syscall(struct registers *registers, uint64_t number, uint64_t mark);
/* Whether the thread will make the syscall that it is in again. */
bool registers_show_restart(const struct registers *registers);
/* Takes what a handler of SIGBUS or SIGSEGV is given. */
bool registers_show_write_fault(const ucontext_t *context);
bool registers_are_32_bit(const struct registers *registers);
/* Takes the bytes before the instruction pointer. A syscall of another ABI has other numbers. */
bool registers_follow_syscall(const struct registers *registers, const uint8_t code[SYSCALL_BYTES]);

struct unwind_registers unwind_registers_of(const struct registers *registers);
/* Takes a sample's registers, by perf's numbers. */
struct unwind_registers unwind_registers_of_perf(const uint64_t values[64]);

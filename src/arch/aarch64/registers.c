/*
 * At a syscall stop, the kernel shows 0 or 1 in x7 and afterwards puts the true value back,
 * whatever was written there. So nothing here changes x7.
 */
#include "arch/registers.h"

#include <asm/perf_regs.h>
#include <assert.h>
#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

static_assert(offsetof(struct registers, syscall) == sizeof(struct user_regs_struct),
	      "ptrace fills it");
static_assert(PERF_REG_ARM64_PC == (int)CFI_RETURN_ADDRESS, "perf numbers them as DWARF does");

enum {
	STATE_32_BIT = 0x10,
	/* Set by an indirect branch, whose target must then be a landing pad. */
	STATE_BRANCH_TYPE = 0xc00,
	SYNDROME_IS_WRITE = 0x40,
	NUMBER_REGISTER = 8,
	MARK_REGISTER = 9
};

static int transfer(enum __ptrace_request request, pid_t tid, uintptr_t set, struct iovec *data)
{
	return ptrace(request, tid, set, data) < 0 ? -errno : 0;
}

int registers_read(pid_t tid, struct registers *registers)
{
	struct iovec general = { registers, sizeof(struct user_regs_struct) };
	int number = -1;

	*registers = (struct registers){ 0 };

	int result = transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, &general);

	if (result == 0 && general.iov_len != sizeof(struct user_regs_struct)) {
		*registers = (struct registers){ .state = STATE_32_BIT, .syscall = UINT64_MAX };
		return 0;
	}
	if (result == 0)
		result = transfer(PTRACE_GETREGSET, tid, NT_ARM_SYSTEM_CALL,
				  &(struct iovec){ &number, sizeof(number) });
	if (result == 0)
		result = transfer(PTRACE_GETREGSET, tid, NT_ARM_TLS,
				  &(struct iovec){ &registers->thread_pointer, WORD_BYTES });
	registers->syscall = (uint64_t)number;
	registers->first_argument = registers->x[0];
	return result;
}

struct registers registers_to_resume(const struct registers *registers)
{
	struct registers plain = *registers;

	if (plain.origin == SYSCALL_AS_READ)
		return plain;
	if (registers_show_restart(registers)) {
		plain.x[NUMBER_REGISTER] = (int64_t)plain.result == -ERESTART_RESTARTBLOCK
						   ? SYS_restart_syscall
						   : plain.syscall;
		plain.x[0] = plain.first_argument;
		plain.pc -= SYSCALL_BYTES;
	}
	plain.syscall = UINT64_MAX;
	return plain;
}

int registers_write(pid_t tid, const struct registers *registers)
{
	struct registers plain = registers_to_resume(registers);
	int number = (int)plain.syscall;

	if (registers_are_32_bit(registers))
		return -ENOEXEC;
	/* The thread may have been moved. If not, this skips one check of a branch. */
	plain.state &= ~(uint64_t)STATE_BRANCH_TYPE;

	int result = transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS,
			      &(struct iovec){ &plain, sizeof(struct user_regs_struct) });

	if (result == 0)
		result = transfer(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL,
				  &(struct iovec){ &number, sizeof(number) });
	if (result == 0)
		result = transfer(PTRACE_SETREGSET, tid, NT_ARM_TLS,
				  &(struct iovec){ &plain.thread_pointer, WORD_BYTES });
	return result;
}

void registers_get_arguments(const struct registers *registers, uint64_t args[6])
{
	memcpy(args, registers->x, 6 * sizeof(*args));
	args[0] = registers->first_argument;
}

void registers_set_arguments(struct registers *registers, const uint64_t args[6])
{
	memcpy(&registers->x[1], &args[1], 5 * sizeof(*args));
	registers->first_argument = args[0];
	if (registers->origin == SYSCALL_AS_READ)
		registers->x[0] = args[0];
}

void registers_set_syscall(struct registers *registers, uint64_t number, const uint64_t args[6])
{
	registers->syscall = registers->x[NUMBER_REGISTER] = number;
	registers->origin = SYSCALL_RECOVERED;
	registers_set_arguments(registers, args);
}

void registers_load_syscall(struct registers *registers, uint64_t number, uint64_t mark)
{
	registers->syscall = UINT64_MAX;
	registers->origin = SYSCALL_AS_READ;
	registers->x[NUMBER_REGISTER] = number;
	registers->x[MARK_REGISTER] = mark;
}

bool registers_show_restart(const struct registers *registers)
{
	const int64_t failure = -(int64_t)registers->result;

	return (int64_t)registers->syscall >= 0 && failure >= ERESTARTSYS &&
	       failure <= ERESTART_RESTARTBLOCK;
}

/* One of the records after the general registers has the fault's syndrome. */
bool registers_show_write_fault(const ucontext_t *context)
{
	const uint8_t *at = context->uc_mcontext.__reserved;

	for (struct esr_context record;; at += record.head.size) {
		memcpy(&record, at, sizeof(record));
		if (record.head.magic == ESR_MAGIC)
			return record.esr & SYNDROME_IS_WRITE;
		if (!record.head.size)
			return false;
	}
}

bool registers_are_32_bit(const struct registers *registers)
{
	return registers->state & STATE_32_BIT;
}

bool registers_follow_syscall(const struct registers *registers, const uint8_t code[SYSCALL_BYTES])
{
	return !registers_are_32_bit(registers) &&
	       memcmp(code, &(uint32_t){ SYSCALL_INSN }, SYSCALL_BYTES) == 0;
}

struct unwind_registers unwind_registers_of(const struct registers *registers)
{
	struct unwind_registers unwound;

	memcpy(unwound.values, registers, sizeof(unwound.values));
	return unwound;
}

struct unwind_registers unwind_registers_of_perf(const uint64_t values[64])
{
	struct unwind_registers unwound;

	memcpy(unwound.values, values, sizeof(unwound.values));
	return unwound;
}

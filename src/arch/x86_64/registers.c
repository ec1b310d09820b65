#include "arch/registers.h"

#include <asm/perf_regs.h>
#include <assert.h>
#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>

static_assert(sizeof(struct registers) == sizeof(struct user_regs_struct), "ptrace fills it");

enum {
	CODE_SEGMENT_32 = 0x23,
	CODE_SEGMENT_64 = 0x33,
	FAULT_IS_WRITE = 2 /* in a page fault's error code */
};

int registers_read(pid_t tid, struct registers *registers)
{
	return ptrace(PTRACE_GETREGS, tid, 0, registers) < 0 ? -errno : 0;
}

int registers_write(pid_t tid, const struct registers *registers)
{
	return ptrace(PTRACE_SETREGS, tid, 0, registers) < 0 ? -errno : 0;
}

void registers_get_arguments(const struct registers *registers, uint64_t args[6])
{
	const uint64_t values[] = { registers->rdi, registers->rsi, registers->rdx,
				    registers->r10, registers->r8,  registers->r9 };

	memcpy(args, values, sizeof(values));
}

void registers_set_arguments(struct registers *registers, const uint64_t args[6])
{
	registers->rdi = args[0];
	registers->rsi = args[1];
	registers->rdx = args[2];
	registers->r10 = args[3];
	registers->r8 = args[4];
	registers->r9 = args[5];
}

void registers_set_syscall(struct registers *registers, uint64_t number, const uint64_t args[6])
{
	registers->syscall = number;
	registers_set_arguments(registers, args);
}

void registers_load_syscall(struct registers *registers, uint64_t number, uint64_t mark)
{
	registers->syscall = UINT64_MAX;
	registers->result = number;
	registers->r12 = mark;
}

bool registers_show_restart(const struct registers *registers)
{
	const int64_t failure = -(int64_t)registers->result;

	return (int64_t)registers->syscall >= 0 && failure >= ERESTARTSYS &&
	       failure <= ERESTART_RESTARTBLOCK;
}

bool registers_show_write_fault(const ucontext_t *context)
{
	return context->uc_mcontext.gregs[REG_ERR] & FAULT_IS_WRITE;
}

bool registers_are_32_bit(const struct registers *registers)
{
	return registers->cs == CODE_SEGMENT_32;
}

bool registers_follow_syscall(const struct registers *registers, const uint8_t code[SYSCALL_BYTES])
{
	return registers->cs == CODE_SEGMENT_64 && code[0] == 0x0f && code[1] == 0x05;
}

struct unwind_registers unwind_registers_of(const struct registers *r)
{
	return (struct unwind_registers){ { r->result, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi,
					    r->frame_pointer, r->stack_pointer, r->r8, r->r9,
					    r->r10, r->r11, r->r12, r->r13, r->r14, r->r15,
					    r->pc } };
}

struct unwind_registers unwind_registers_of_perf(const uint64_t values[64])
{
#define R(name) values[PERF_REG_X86_##name]
	return (struct unwind_registers){ { R(AX), R(DX), R(CX), R(BX), R(SI), R(DI), R(BP), R(SP),
					    R(R8), R(R9), R(R10), R(R11), R(R12), R(R13), R(R14),
					    R(R15), R(IP) } };
}

/* The names that ../machine.h stands for. */
#pragma once

#include <stdint.h>

#define MACHINE_NAME "x86-64"
#define MACHINE_UNAME "x86_64"
#define MACHINE_ELF EM_X86_64
#define MACHINE_FILLS_IMPORT(type) ((type) == R_X86_64_JUMP_SLOT || (type) == R_X86_64_GLOB_DAT)
#define MACHINE_RESOLVER_RELOCATION R_X86_64_IRELATIVE
#define MACHINE_AUDIT_ARCH_32 AUDIT_ARCH_I386
#define MACHINE_CONSTANTS_SUFFIX "" /* of a set of constants that has values of its own here */
#define MACHINE_KVM_EXIT_FIELDS "isa, exit_reason"
#define MACHINE_WATCHES_AFTER 1 /* a watchpoint fires once the access is done */
#define MACHINE_THUNK_PREFIXES "__x86_indirect_thunk", "__x86_return_thunk", "__llvm_retpoline"
#define MACHINE_SYSCALL_DISPATCHERS "x64_sys_call\nia32_sys_call\n"
#define MACHINE_SAMPLED_REGISTERS 0xff03ff /* by perf's numbers: all but the segments */
#define MACHINE_CHAIN_REGISTERS 0	   /* those that complete a chain of frame pointers */
#define MACHINE_SAMPLED_NAMES                                                                      \
	"rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "rsp", "rip", "rflags", "r8", "r9",       \
		"r10", "r11", "r12", "r13", "r14", "r15"
/* The registers for arguments, as a user names them. */
#define MACHINE_ARGUMENT_NAMES "rdi", "rsi", "rdx", "rcx", "r8", "r9"
#define MACHINE_VECTOR_PREFIX "xmm"
#define MACHINE_FLOAT_BITS "32, 64 or 80"
#define MACHINE_PLACES "rdi, rsi, rdx, rcx, r8, r9, xmm0 to xmm7"
#define JUMP_REACH_BYTES (UINT64_C(1) << 31)
#define DATA_REACH_BYTES JUMP_REACH_BYTES
#define MACHINE_SYS_SELECT SYS_select
#define MACHINE_SYS_EPOLL_WAIT SYS_epoll_wait
#define MACHINE_VDSO_PREFIX "__vdso_"
#define MACHINE_COUNTER_NAME "tsc"
#define MACHINE_COUNTER "the TSC"
#define MACHINE_VDSO_CLOCK "__vdso_clock_gettime"
#define MACHINE_VDSO_RESTORER NULL /* libc has the code that returns from a signal handler */
/* A signal frame holds ss, fs, gs and cs this many words after the interrupted address. */
#define SIGNAL_FRAME_MARK UINT64_C(0x002b000000000033)
#define SIGNAL_FRAME_MARK_AFTER 2
/* It holds the stack pointer and the frame pointer this many words before that address. */
#define SIGNAL_FRAME_STACK_BEFORE UINT64_C(1)
#define SIGNAL_FRAME_POINTER_BEFORE UINT64_C(6)

#define BREAKPOINT_HANDLER "asm_exc_int3" /* in the kernel, which a uprobe goes through */

/* The shortest instruction, which can be changed while threads run. */
typedef uint8_t code_unit;
#define UNIT_IS_BREAKPOINT(unit) ((unit) == BREAKPOINT_BYTE)
#define UNITS_OF_EMPTY_FUNCTION RETURN_BYTE

enum {
	WORD_BYTES = 8,
	VALUE_REGISTERS = 6, /* for integer arguments */
	LONG_DOUBLE_BYTES = 10,
	VECTOR_HOLDS_LONG_DOUBLE = 0,
	/* none is needed, since a function returns the address that it was given for a result */
	RESULT_PLACE_REGISTER = 0,
	CALL_PUSHES_WORDS = 1,
	RED_ZONE_BYTES = 128,
	FUNCTION_ALIGNMENT = 16,
	SHORTEST_INSN_BYTES = 1,
	LONGEST_INSN_BYTES = 15,
	SYSCALL_BYTES = 2,
	SIGNAL_RETURN_BYTES = 9,
	JUMP_BYTES = 5,
	SHORT_JUMP_BYTES = 2,
	SHORT_REACH = 127,
	LOAD_BYTES = 7, /* of a register from the GOT */
	WINDOW_LIMIT_BYTES = 22,
	BREAKPOINT_BYTE = 0xcc,
	RETURN_BYTE = 0xc3,
};

/* DWARF's numbers for registers. */
#define CFI_ARGUMENTS 5, 4, 1, 2, 8, 9
enum {
	CFI_FRAME_POINTER = 6,
	CFI_STACK_POINTER = 7,
	CFI_RETURN_ADDRESS = 16,
	CFI_RETURN_COLUMN = CFI_RETURN_ADDRESS, /* in the tables that compilers write */
	CFI_REGISTERS = 17,
	CFI_FIRST_VECTOR = 17
};

/* Sets of general registers, with a bit for each by its number in instructions. */
enum {
	STACK_POINTER_REGISTER = 0x0010,
	LINK_REGISTER = 0,
	SECOND_ARGUMENT_REGISTER = 0x0040,
	RESULT_REGISTERS = 0x0005,
	ARGUMENT_REGISTERS = 0x03c6,
	GOROUTINE_REGISTER = 0x4000,
	PRESERVED_REGISTERS = 0xf028,
};

/* A struct user_regs_struct. The members that portable code uses are named for their jobs. */
struct registers {
	uint64_t r15, r14, r13, r12, frame_pointer, rbx, r11, r10, r9, r8, result, rcx, rdx, rsi;
	uint64_t rdi, syscall, pc, cs, state, stack_pointer, ss, thread_pointer, gs_base, others[4];
};

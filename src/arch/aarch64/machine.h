/* The names that ../machine.h stands for. */
#pragma once

#include <stdint.h>

#define MACHINE_NAME "arm64"
#define MACHINE_UNAME "aarch64"
#define MACHINE_ELF EM_AARCH64
#define MACHINE_FILLS_IMPORT(type) ((type) == R_AARCH64_JUMP_SLOT || (type) == R_AARCH64_GLOB_DAT)
#define MACHINE_RESOLVER_RELOCATION R_AARCH64_IRELATIVE
#define MACHINE_AUDIT_ARCH_32 AUDIT_ARCH_ARM
#define MACHINE_CONSTANTS_SUFFIX                                                                   \
	"_arm64" /* of a set of constants that has values of its own here */
#define MACHINE_KVM_EXIT_FIELDS "ret, esr_ec"
#define MACHINE_WATCHES_AFTER 0 /* a watchpoint fires before the access */
#define MACHINE_THUNK_PREFIXES "__aarch64_", "OUTLINED_FUNCTION_", "__CortexA53843419_", "e843419@"
/* The first that a kernel lacks ends the list, so the surest come first. */
#define MACHINE_SYSCALL_DISPATCHERS                                                                \
	"do_el0_svc*\ninvoke_syscall*\nel0_svc_common*\ncortex_*_svc_handler\n"
#define MACHINE_SAMPLED_REGISTERS UINT64_C(0x1ffffffff) /* by perf's numbers */
#define MACHINE_CHAIN_REGISTERS LINK_REGISTER /* those that complete a chain of frame pointers */
#define MACHINE_SAMPLED_NAMES                                                                      \
	"x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13",    \
		"x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24",       \
		"x25", "x26", "x27", "x28", "x29", "lr", "sp", "pc"
/* The registers for arguments, as a user names them. */
#define MACHINE_ARGUMENT_NAMES "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7"
#define MACHINE_VECTOR_PREFIX "d"
#define MACHINE_FLOAT_BITS "32, 64 or 128"
#define MACHINE_PLACES "x0 to x7, d0 to d7"
#define JUMP_REACH_BYTES (UINT64_C(1) << 27)
#define DATA_REACH_BYTES (UINT64_C(1) << 32)
/* There are no such syscalls here, and none has this number. */
#define MACHINE_SYS_SELECT UINT16_MAX
#define MACHINE_SYS_EPOLL_WAIT UINT16_MAX
#define MACHINE_VDSO_PREFIX "__kernel_"
#define MACHINE_COUNTER_NAME "cntvct"
#define MACHINE_COUNTER "the generic timer"
#define MACHINE_VDSO_CLOCK "__kernel_clock_gettime"
#define MACHINE_VDSO_RESTORER "__kernel_rt_sigreturn"
/* A signal frame holds the head of its vector registers this many words after the interrupted
 * address. */
#define SIGNAL_FRAME_MARK UINT64_C(0x0000021046508001)
#define SIGNAL_FRAME_MARK_AFTER 3
/* It holds the stack pointer and the frame pointer this many words before that address. */
#define SIGNAL_FRAME_STACK_BEFORE UINT64_C(1)
#define SIGNAL_FRAME_POINTER_BEFORE UINT64_C(3)

#define BREAKPOINT_HANDLER "el0_dbg" /* in the kernel, which a uprobe goes through */

/* The shortest instruction, which can be changed while threads run. */
typedef uint32_t code_unit;
#define UNIT_IS_BREAKPOINT(unit) (((unit)&0xffe0001f) == 0xd4200000)
#define UNITS_OF_EMPTY_FUNCTION 0xd503245f, 0xd65f03c0 /* bti c; ret */

#define SYSCALL_INSN UINT32_C(0xd4000001) /* svc 0 */

enum {
	WORD_BYTES = 8,
	VALUE_REGISTERS = 8, /* for integer arguments */
	LONG_DOUBLE_BYTES = 16,
	VECTOR_HOLDS_LONG_DOUBLE = 1,
	/* it has the address for a large result, but only at the entry */
	RESULT_PLACE_REGISTER = 8,
	CALL_PUSHES_WORDS = 0,
	FUNCTION_ALIGNMENT = 16,
	SHORTEST_INSN_BYTES = 4,
	LONGEST_INSN_BYTES = 4,
	SYSCALL_BYTES = 4,
	SIGNAL_RETURN_BYTES = 8,
	JUMP_BYTES = 4,
	SHORT_JUMP_BYTES = 4,
	SHORT_REACH = 0, /* every instruction has room for a jump, so there are no islands */
	LOAD_BYTES = 4,	 /* of a register from the GOT */
	WINDOW_LIMIT_BYTES = 4,
};

/* DWARF's numbers for registers. */
#define CFI_ARGUMENTS 0, 1, 2, 3, 4, 5, 6, 7
enum {
	CFI_FRAME_POINTER = 29,
	CFI_LINK_REGISTER = 30,
	CFI_STACK_POINTER = 31,
	CFI_RETURN_ADDRESS = 32,	       /* the program counter */
	CFI_RETURN_COLUMN = CFI_LINK_REGISTER, /* in the tables that compilers write */
	CFI_REGISTERS = 33,
	CFI_FIRST_VECTOR = 64
};

/* Sets of general registers, with a bit for each by its number in instructions. */
#define STACK_POINTER_REGISTER UINT32_C(0x80000000)
#define LINK_REGISTER UINT32_C(0x40000000)
#define SECOND_ARGUMENT_REGISTER UINT32_C(0x00000002)
#define RESULT_REGISTERS UINT32_C(0x00000003)
#define ARGUMENT_REGISTERS UINT32_C(0x000001ff)
#define GOROUTINE_REGISTER UINT32_C(0x10000000)
#define PRESERVED_REGISTERS UINT32_C(0x3ffc0000) /* with x18, which may hold a shadow stack */

/*
 * A struct user_regs_struct, and then what ptrace gives apart from it. The members that portable
 * code uses are named for their jobs.
 */
struct registers {
	union {
		uint64_t x[29];
		uint64_t result;
	};
	uint64_t frame_pointer, link, stack_pointer, pc, state;
	uint64_t syscall, thread_pointer;
	uint64_t first_argument; /* of the syscall, whose result takes its place in x0 */
	/* Where `syscall` comes from. See kernel/interrupted_call.h. */
	enum {
		SYSCALL_AS_READ,
		SYSCALL_RECOVERED,
		SYSCALL_REWOUND /* recovered too, after the kernel had set it up to be made again */
	} origin;
};

/* As the processor must have them: a recovered syscall that restarts is rewound. */
struct registers registers_to_resume(const struct registers *registers);

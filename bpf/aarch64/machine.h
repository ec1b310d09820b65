/*
 * The part of ../kernel_types.h that depends on the processor. Registers are read by macros, so
 * that each read stays one load at a fixed offset, which the verifier needs.
 */
#pragma once

#define TIF_32BIT 22
#define REGS_WORDS 34		/* that struct pt_regs shares with struct user_regs_struct */
#define SYSCALL_INSN 0xd4000001 /* svc #0 */

struct pt_regs {
	__u64 regs[31], sp, pc, orig_x0;
	__s32 syscallno;
} KERNEL_TYPE;

struct thread_info {
	unsigned long flags;
} KERNEL_TYPE;

struct thread_struct {
	struct {
		unsigned long tp_value;
	} KERNEL_TYPE uw;
} KERNEL_TYPE;

/* As struct bpf_perf_event_data, whose header has another struct pt_regs. */
struct fault_context {
	__u64 general[32], pc, state;
	__u64 period, address;
};

enum {
	SYSCALL_SENDFILE = 71,
	SYSCALL_SPLICE = 76,
	SYSCALL_FUTEX = 98,
	SYSCALL_SENDTO = 206,
	SYSCALL_RECVFROM,
	SYSCALL_GETSOCKOPT = 209,
	SYSCALL_SENDMSG = 211,
	SYSCALL_RECVMSG,
	SYSCALL_32_SENDFILE = 187,
	SYSCALL_32_SENDFILE64 = 239,
	SYSCALL_32_GETSOCKOPT = 295,
	SYSCALL_32_SPLICE = 340
};

/* 1 during a syscall of the 32-bit ABI, or else 0. */
#define IN_32_BIT_SYSCALL(task) ((__u32)((task)->thread_info.flags >> TIF_32BIT) & 1)

/* The kernel saves it when the task leaves a CPU, so it misses a change made since then. */
#define THREAD_POINTER(task) ((task)->thread.uw.tp_value)
#define REGS_PC(saved) ((saved)->pc)
#define REGS_STACK_POINTER(saved) ((saved)->sp)
#define REGS_FRAME_POINTER(saved) ((saved)->regs[29])
#define REGS_GOROUTINE(saved) ((saved)->regs[28])
/* As 32 bits, it is negative outside a syscall. */
#define REGS_SYSCALL(saved) ((saved)->syscallno)
/* Until a syscall has its result, the register for that holds the first argument. */
#define REGS_ARE_INSIDE_SYSCALL(saved)                                                             \
	((saved)->syscallno >= 0 && (saved)->regs[0] == (saved)->orig_x0)
/*
 * Of the running thread, which a tracer is stopping: whether that cut a syscall short. The kernel
 * has already forgotten the syscall. To restart it, it has gone back to the instruction.
 */
#define REGS_SHOW_CUT_SYSCALL(saved)                                                               \
	({                                                                                         \
		__u32 code[2] = { 0 };                                                             \
                                                                                                   \
		bpf_probe_read_user(code, sizeof(code), (void *)((saved)->pc - sizeof(code[0])));  \
		(code[0] == SYSCALL_INSN && IS_INTERRUPTION(-(__s64)(saved)->regs[0])) ||          \
			(code[1] == SYSCALL_INSN && (saved)->regs[0] == (saved)->orig_x0);         \
	})
/* See RT_SYSCALL_MARK. */
#define REGS_MARK(saved) ((saved)->regs[9])

/* Each takes a literal index, from 0. A syscall's result overwrites x0. */
#define REGS_SYSCALL_ARGUMENT(saved, index)                                                        \
	__builtin_choose_expr(index, (saved)->regs[index], (saved)->orig_x0)
#define REGS_SYSCALL_ARGUMENT_32(saved, index) ((__u32)REGS_SYSCALL_ARGUMENT(saved, index))
#define REGS_CALL_ARGUMENT(saved, index) ((saved)->regs[index])
#define REGS_GO_ARGUMENT(saved, index) ((saved)->regs[index])
#define REGS_RESULT_OR_FIRST_ARGUMENT(saved, is_result) ((saved)->regs[0])

/* Adds 1 to a count that has one writer. BPF has no store with release order, but an exchange. */
#define COUNT_AFTER_STORES(count) ((void)__sync_lock_test_and_set(&(count), (count) + 1))

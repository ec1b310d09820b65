/*
 * The part of ../kernel_types.h that depends on the processor. Registers are read by macros, so
 * that each read stays one load at a fixed offset, which the verifier needs.
 */
#pragma once

#define TS_COMPAT 2
#define REGS_WORDS 21 /* that struct pt_regs shares with struct user_regs_struct */

struct pt_regs {
	unsigned long r14, r13, r12, bp, bx, r10, r9, r8, ax, cx, dx, si, di, orig_ax, ip, sp;
} KERNEL_TYPE;

struct thread_info {
	__u32 status;
} KERNEL_TYPE;

struct thread_struct {
	unsigned long fsbase;
} KERNEL_TYPE;

/* As struct bpf_perf_event_data, whose header has another struct pt_regs. */
struct fault_context {
	__u64 general[16], pc, others[4];
	__u64 period, address;
};

enum {
	SYSCALL_SENDTO = 44,
	SYSCALL_RECVFROM,
	SYSCALL_SENDMSG,
	SYSCALL_RECVMSG,
	SYSCALL_SENDFILE = 40,
	SYSCALL_GETSOCKOPT = 55,
	SYSCALL_FUTEX = 202,
	SYSCALL_SPLICE = 275,
	SYSCALL_32_SENDFILE = 187,
	SYSCALL_32_SENDFILE64 = 239,
	SYSCALL_32_SPLICE = 313,
	SYSCALL_32_GETSOCKOPT = 365
};

/* 1 during a syscall of the 32-bit ABI, or else 0. */
#define IN_32_BIT_SYSCALL(task) (((task)->thread_info.status & TS_COMPAT) / TS_COMPAT)

#define THREAD_POINTER(task) ((task)->thread.fsbase)
#define REGS_PC(regs) ((regs)->ip)
#define REGS_STACK_POINTER(regs) ((regs)->sp)
#define REGS_FRAME_POINTER(regs) ((regs)->bp)
#define REGS_GOROUTINE(regs) ((regs)->r14)
/* As 32 bits, it is negative outside a syscall. */
#define REGS_SYSCALL(regs) ((regs)->orig_ax)
/* Until a syscall has its result, the register for that holds -ENOSYS. */
#define REGS_ARE_INSIDE_SYSCALL(regs)                                                              \
	((__s32)(regs)->orig_ax >= 0 && (regs)->ax == (unsigned long)-38)
/* Of a thread that a tracer has stopped: whether that cut a syscall short. */
#define REGS_SHOW_CUT_SYSCALL(regs)                                                                \
	((__s32)(regs)->orig_ax >= 0 && IS_INTERRUPTION(-(__s64)(regs)->ax))
/* See RT_SYSCALL_MARK. */
#define REGS_MARK(regs) ((regs)->r12)

/* Each takes a literal index, from 0. */
#define REGS_SYSCALL_ARGUMENT(regs, index) ((regs)->PICK_##index(di, si, dx, r10, r8, r9))
#define REGS_SYSCALL_ARGUMENT_32(regs, index) ((__u32)(regs)->PICK_##index(bx, cx, dx, si, di, bp))
#define REGS_CALL_ARGUMENT(regs, index) ((regs)->PICK_##index(di, si, dx, cx, r8, r9))
#define REGS_GO_ARGUMENT(regs, index) ((regs)->PICK_##index(ax, bx, cx, di, si, r8))
/* The compiler would merge two plain loads into one from a computed address. */
#define REGS_RESULT_OR_FIRST_ARGUMENT(regs, is_result)                                             \
	((is_result) ? BPF_CORE_READ(regs, ax) : BPF_CORE_READ(regs, di))

#define PICK_0(a, b, c, d, e, f) a
#define PICK_1(a, b, c, d, e, f) b
#define PICK_2(a, b, c, d, e, f) c
#define PICK_3(a, b, c, d, e, f) d
#define PICK_4(a, b, c, d, e, f) e
#define PICK_5(a, b, c, d, e, f) f

/* Adds 1 to a count that has one writer. Other CPUs see stores in the order of the code. */
#define COUNT_AFTER_STORES(count)                                                                  \
	({                                                                                         \
		asm volatile("" : : : "memory");                                                   \
		(count)++;                                                                         \
	})

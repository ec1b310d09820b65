/*
 * The part of ../kernel_types.h that depends on the processor. Registers are read by macros, so
 * that each read stays one load at a fixed offset, which the verifier needs.
 */
#pragma once

#define TS_COMPAT 2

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
/* In the JVM's interpreter: the next bytecode, or at a method's entry its caller's stack pointer.
 */
#define REGS_BYTECODE(regs) ((regs)->r13)
#define REGS_GOROUTINE(regs) ((regs)->r14)
/* As 32 bits, it is negative outside a syscall. */
#define REGS_SYSCALL(regs) ((regs)->orig_ax)
/* Until a syscall has its result, the register for that holds -ENOSYS. */
#define REGS_ARE_INSIDE_SYSCALL(regs)                                                              \
	((__s32)(regs)->orig_ax >= 0 && (regs)->ax == (unsigned long)-38)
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

/* The frames of the JVM's interpreter and of V8. Each ends with the frame pointer's two words. */
struct jvm_frame {
	__u64 bytecode, locals, cache, profile, mirror, method, last_stack_pointer;
	__u64 caller_stack_pointer, caller_frame_pointer, return_address;
};

struct v8_frame {
	__u64 next_exit; /* in an entry from C++ */
	__u64 others[2], bytecode_offset, bytecode, argument_count, function;
	__u64 context_or_kind, caller_frame_pointer, return_address;
};

#define JVM_CALL_WRAPPER_BELOW 48 /* the frame pointer of an entry from C++ */

/* The code around an instruction of a compiled method. */
struct jvm_code {
	__u8 before[8], at[40];
};

/*
 * How many bytes a method has on the stack, with its return address, where its frame may be
 * unfinished. `to_body` is the distance to the end of its prologue. Returns 0 if it has them all.
 */
static __always_inline __u64 jvm_partial_frame(const struct jvm_code *code, __s64 to_body)
{
	const __u8 *at = code->at, *before = code->before + sizeof(code->before);

	/* An epilogue: pop %rbp; cmp POLL(%r15), %rsp; ja; ret */
	if (to_body <= 0)
		return at[0] == 0x5d ? 16
		       : at[0] == 0xc3 ||
				       (at[0] == 0x49 && at[1] == 0x3b && (at[2] & 0x3f) == 0x27) ||
				       (at[0] == 0x0f && at[1] == 0x87 &&
					((before[-7] == 0x49 && before[-6] == 0x3b) ||
					 (before[-4] == 0x49 && before[-3] == 0x3b &&
					  before[-2] == 0x67)))
			       ? 8
			       : 0;
	/* A prologue: push %rbp; perhaps mov %rsp, %rbp; sub $SIZE, %rsp */
	if (at[0] == 0x48 && (before[-1] == 0x55 || (before[-4] == 0x55 && before[-1] == 0xec)))
		return 16;

	__u32 is_ahead = to_body > (__s64)sizeof(code->at);

	/* With no branch, the verifier has one path to check. */
#pragma nounroll
	for (__s64 i = 0; i + 4 <= (__s64)sizeof(code->at); i++) {
		const __u64 other =
			((at[i] ^ 0x48) | ((at[i + 1] | 2) ^ 0x83) | (at[i + 2] ^ 0xec));

		is_ahead |= ((other - 1) & (__u64)(i - to_body)) >> 63;
	}
	return is_ahead ? 8 : 0;
}

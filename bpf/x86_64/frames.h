/* What the walkers know about the processor. */
#pragma once

#define CALL_PUSHES_BYTES 8
#define REGS_LINK(regs) 0
#define PLAIN_ADDRESS(address) (address)

/* The thread-local variables lie below the thread pointer, which is also the pthread_t. */
#define THREAD_VARIABLE(pointer, distance) ((pointer) - (distance))
#define PTHREAD_BELOW_LIMIT_BYTES 0

#define GO_ALWAYS_HAS_VARIABLE 1
#define GO_MAY_HAVE_STALE_FRAMES 0

/* In the JVM's interpreter: the next bytecode, or at a method's entry its caller's stack pointer.
 */
#define REGS_BYTECODE(regs) ((regs)->r13)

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

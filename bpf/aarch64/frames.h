/* What the walkers know about the processor. */
#pragma once

#define CALL_PUSHES_BYTES 0
#define REGS_LINK(saved) ((saved)->regs[30])
/* Takes off the signature of a return address. */
#define PLAIN_ADDRESS(address) ((address) & ((1ULL << 48) - 1))

/* The thread-local variables lie above the thread pointer, and a pthread_t is a little below it. */
#define THREAD_VARIABLE(pointer, distance) ((pointer) + (distance))
#define PTHREAD_BELOW_LIMIT_BYTES 4096

/* Only with cgo does Go keep the running goroutine in a thread-local variable too. */
#define GO_ALWAYS_HAS_VARIABLE 0
/* Before 1.21, Go moves a stack and leaves its frame pointers as they were. */
#define GO_MAY_HAVE_STALE_FRAMES 1

/* In the JVM's interpreter: the next bytecode. */
#define REGS_BYTECODE(saved) ((saved)->regs[22])

/* The frames of the JVM's interpreter and of V8. Each ends with the frame pointer's two words. */
struct jvm_frame {
	__u64 bytecode, locals, cache, mirror, lowest_stack_pointer, profile, method;
	__u64 last_stack_pointer, caller_stack_pointer, caller_frame_pointer, return_address;
};

struct v8_frame {
	__u64 bytecode_offset, bytecode;
	union {
		__u64 argument_count;
		__u64 next_exit; /* in an entry from C++ */
	};
	__u64 function, context_or_kind, caller_frame_pointer, return_address;
};

#define JVM_CALL_WRAPPER_BELOW 64 /* the frame pointer of an entry from C++ */

/* The code around an instruction of a compiled method. */
struct jvm_code {
	__u32 before[16], at[2];
};

/* A frame has its whole size, but the return address is still in the link register. */
#define JVM_FRAME_IS_EMPTY 1

#define INSN_RET 0xd65f03c0
#define INSN_POLL 0xeb2863ff	   /* cmp sp, x8 */
#define INSN_PUSH_PAIR 0xa9bf7bfd  /* stp x29, x30, [sp, #-16]! */
#define INSN_POP_PAIR 0xa8c17bfd   /* ldp x29, x30, [sp], #16 */
#define INSN_SET_FRAME 0x910003fd  /* mov x29, sp */
#define INSN_STORE_PAIR 0xa9007bfd /* stp x29, x30, [sp, #ANY] */
#define INSN_PAIR_OFFSET 0x003f8000
#define INSN_PAIR_WRITES_BACK 0x00800000

/*
 * How many bytes a method has on the stack where its frame may be unfinished, if its return
 * address is counted as one word. `to_body` is the distance to the end of its prologue. Returns 0
 * if it has them all, or JVM_FRAME_IS_EMPTY.
 */
static __always_inline __u64 jvm_partial_frame(const struct jvm_code *code, __s64 to_body)
{
	const __u32 count = sizeof(code->before) / sizeof(code->before[0]);
	const __u32 *at = code->at, *before = code->before + count;

	/* An epilogue: the pair is loaded and the frame freed; ldr x8, POLL; cmp; b.hi; ret */
	if (to_body <= 0)
		return at[0] == INSN_POP_PAIR ? 16
		       : at[0] == INSN_RET || at[1] == INSN_POLL || at[0] == INSN_POLL ||
				       before[-1] == INSN_POLL
			       ? 8
			       : 0;
	/* A large frame's prologue pushes the pair first, and a small one's stores it last. */
	if (before[-1] == INSN_PUSH_PAIR ||
	    (before[-2] == INSN_PUSH_PAIR && before[-1] == INSN_SET_FRAME))
		return 16;

	if ((at[0] & ~INSN_PAIR_OFFSET) == INSN_STORE_PAIR)
		return JVM_FRAME_IS_EMPTY;

	__u32 has_stored = 0;

	/* With no branch, the verifier has one path to check. */
#pragma nounroll
	for (__u32 i = 0; i < count; i++) {
		const __u64 other =
			(code->before[i] & ~(INSN_PAIR_OFFSET | INSN_PAIR_WRITES_BACK)) ^
			INSN_STORE_PAIR;

		has_stored |= (other - 1) >> 63;
	}
	return has_stored ? 0 : 8;
}

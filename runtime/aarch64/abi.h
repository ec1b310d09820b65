/*
 * The part of ../abi.h that depends on the processor. Other code uses only a rule's `bits`, `id`
 * and `cfa`, RT_CFA_NONE and RT_CFA_SIGNAL.
 */
#pragma once

#define RT_LARGEST_PAGE_BYTES 0x10000

/* The size of struct rt_frame, and offsets in it. */
#define RT_FRAME_BYTES 304
#define RT_FRAME_LINK 8
#define RT_FRAME_X0 16
#define RT_FRAME_X17 144
#define RT_FRAME_X19 160
#define RT_FRAME_WORD 248
#define RT_FRAME_STUB 256
#define RT_FRAME_MARK_AT 264
#define RT_FRAME_FLAGS 272

/* Where a signal's frame keeps x0 to x30, and then sp and pc. */
#define RT_SIGNAL_FRAME_X0 312

/* In a probe's offset: the program may have values in the scalable vectors. */
#define RT_KEEPS_SCALABLE 1

/* It is set in a thread pointer that the runtime has given to one of Go's threads. */
#define RT_GO_POINTER_BIT 1

#ifndef __ASSEMBLER__

#include <stdint.h>

/* How seccomp names the runtime's syscalls. */
#define RT_AUDIT_ARCH AUDIT_ARCH_AARCH64

/* How to find a frame's canonical frame address (CFA), the stack pointer before its call. */
enum rt_cfa {
	RT_CFA_NONE, /* the stack ends here */
	RT_CFA_SP,   /* these two are the register plus cfa_words */
	RT_CFA_FP,
	RT_CFA_SIGNAL, /* a signal's frame lies at the stack pointer */
};

/* The recorder's answer to RT_MAIL_FRAME: a frame's name, and the way to its caller. */
union rt_unwind_rule {
	uint64_t bits;
	struct {
		uint64_t id : 22; /* 0 if the address is no frame */
		uint64_t cfa : 2; /* an enum rt_cfa */
		uint64_t cfa_words : 18;
		/* How far below the CFA the return address is saved; 0 if x30 still has it. */
		uint64_t link_words : 18;
		uint64_t fp_words : 3;	 /* how far below that x29 is saved; 0 if it is not */
		uint64_t is_cfa_low : 1; /* the frame may reach higher */
	};
};

#define RT_CFA_WORDS_MASK 0x3ffff /* for link_words too */
#define RT_FP_WORDS_MASK 7

#define RT_FRAME_POINTER_RULE                                                                      \
	((union rt_unwind_rule){ .cfa = RT_CFA_FP,                                                 \
				 .cfa_words = 2,                                                   \
				 .link_words = 1,                                                  \
				 .fp_words = 1,                                                    \
				 .is_cfa_low = 1 })

#endif

/*
 * The part of ../abi.h that depends on the processor. Other code uses only a rule's `bits`, `id`
 * and `cfa`, RT_CFA_NONE and RT_CFA_SIGNAL.
 */
#pragma once

#define RT_LARGEST_PAGE_BYTES 0x1000
#define RT_FRAME_MARK_BELOW 112 /* the return address */

#ifndef __ASSEMBLER__

#include <stdint.h>

/* How seccomp names the runtime's syscalls. */
#define RT_AUDIT_ARCH AUDIT_ARCH_X86_64

/* How to find a frame's canonical frame address (CFA), the stack pointer before its call. */
enum rt_cfa {
	RT_CFA_NONE, /* the stack ends here */
	RT_CFA_RSP,  /* these three are the register plus cfa_words */
	RT_CFA_RBP,
	RT_CFA_RBX,
	RT_CFA_AT_RBP, /* a realigned frame keeps it at rbp less cfa_words, and the old rbp at rbp
			*/
	RT_CFA_SIGNAL, /* a ucontext_t lies at the stack pointer */
};

/* The recorder's answer to RT_MAIL_FRAME: a frame's name, and the way to its caller. */
union rt_unwind_rule {
	uint64_t bits;
	struct {
		uint64_t id : 22; /* 0 if the address is no frame */
		uint64_t cfa : 3; /* an enum rt_cfa */
		uint64_t cfa_words : 21;
		/* How far below the CFA the caller's register is saved; 0 if it is unchanged. */
		uint64_t rbp_words : 9, rbx_words : 9;
	};
};

#define RT_CFA_WORDS_MASK 0x1fffff
#define RT_SAVED_WORDS_MASK 0x1ff
#define RT_FRAME_POINTER_RULE                                                                      \
	((union rt_unwind_rule){ .cfa = RT_CFA_RBP, .cfa_words = 2, .rbp_words = 2 })

#endif

/* The registers that the specs in a uftrace.data may name, whichever machine made it. */
#pragma once

#define UFTRACE_REGISTERS                                                                          \
	"rdi", "rsi", "rdx", "rcx", "r8", "r9", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5",    \
		"xmm6", "xmm7", "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "d0", "d1", "d2",  \
		"d3", "d4", "d5", "d6", "d7", "s0", "s1", "s2", "s3", "s4", "s5", "s6", "s7"

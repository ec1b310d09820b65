/* A syscall that is not libc's, and that checks that the registers come back as they went in. */
#pragma once

#include <err.h>

#ifdef __aarch64__
static inline long raw_syscall(long number, const long args[6])
{
	register long x0 __asm__("x0") = args[0], x1 __asm__("x1") = args[1],
			 x2 __asm__("x2") = args[2], x3 __asm__("x3") = args[3],
			 x4 __asm__("x4") = args[4], x5 __asm__("x5") = args[5],
			 x7 __asm__("x7") = ~number, x8 __asm__("x8") = number,
			 x9 __asm__("x9") = -number;

	__asm__ volatile("svc 0"
			 : "+r"(x0), "+r"(x1), "+r"(x2), "+r"(x3), "+r"(x4), "+r"(x5), "+r"(x7),
			   "+r"(x8), "+r"(x9)
			 :
			 : "memory");
	if (x1 != args[1] || x2 != args[2] || x3 != args[3] || x4 != args[4] || x5 != args[5] ||
	    x7 != ~number || x8 != number || x9 != -number)
		errx(1, "a syscall changed its arguments");
	return x0;
}
#else
static inline long raw_syscall(long number, const long args[6])
{
	register long r10 __asm__("r10") = args[3], r8 __asm__("r8") = args[4],
			  r9 __asm__("r9") = args[5];
	long rdi = args[0], rsi = args[1], rdx = args[2];

	__asm__ volatile("syscall"
			 : "+a"(number), "+D"(rdi), "+S"(rsi), "+d"(rdx), "+r"(r10), "+r"(r8),
			   "+r"(r9)
			 :
			 : "rcx", "r11", "memory");
	if (rdi != args[0] || rsi != args[1] || rdx != args[2] || r10 != args[3] || r8 != args[4] ||
	    r9 != args[5])
		errx(1, "a syscall changed its arguments");
	return number;
}
#endif

#define RAW(name, ...) raw_syscall(SYS_##name, (const long[6]){ __VA_ARGS__ })

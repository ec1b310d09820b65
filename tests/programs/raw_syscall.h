/* A syscall that is not libc's, and that checks that the registers come back as they went in. */
#pragma once

#include <err.h>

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

#define RAW(name, ...) raw_syscall(SYS_##name, (const long[6]){ __VA_ARGS__ })

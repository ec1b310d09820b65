/* Syscalls with no libc, for a program that is built both for arm64 and for 32-bit Arm. */
#pragma once

#ifdef __aarch64__
#define NUMBER(of_64, of_32) of_64
#define REGISTER(n) "x" #n
#define NUMBER_REGISTER "x8"
#else
#define NUMBER(of_64, of_32) of_32
#define REGISTER(n) "r" #n
#define NUMBER_REGISTER "r7"
#endif

#define CALL(number, ...) bare_syscall(number, (long[6]){ __VA_ARGS__ })

static long bare_syscall(long number, const long args[6])
{
	register long a __asm__(REGISTER(0)) = args[0], b __asm__(REGISTER(1)) = args[1];
	register long c __asm__(REGISTER(2)) = args[2], d __asm__(REGISTER(3)) = args[3];
	register long e __asm__(REGISTER(4)) = args[4], f __asm__(REGISTER(5)) = args[5];
	register long n __asm__(NUMBER_REGISTER) = number;

	__asm__ volatile("svc #0"
			 : "+r"(a)
			 : "r"(b), "r"(c), "r"(d), "r"(e), "r"(f), "r"(n)
			 : "memory");
	return a;
}

/* The compiler may call it to clear an array. */
void *memset(void *to, int byte, __SIZE_TYPE__ size)
{
	for (volatile char *at = to; size--;)
		*at++ = (char)byte;
	return to;
}

/* What the runtime's C code needs from the processor and the kernel's calling convention. */
#pragma once

#include <asm/unistd.h>
#include <stdint.h>

#include "abi.h"

/* The stack as rt_hook leaves it. */
struct hook_frame {
	uint64_t r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax, flags;
	uint64_t stub, hook;
	uint64_t red_zone[16];
	uint64_t stack[]; /* at a function's entry, stack[0] is its return address */
};

static inline int64_t machine_syscall(uint64_t mark, uint64_t number, const uint64_t args[6])
{
	register uint64_t r10 __asm__("r10") = args[3];
	register uint64_t r8 __asm__("r8") = args[4];
	register uint64_t r9 __asm__("r9") = args[5];
	register uint64_t r12 __asm__("r12") = mark;

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(args[0]), "S"(args[1]), "d"(args[2]), "r"(r10), "r"(r8), "r"(r9),
			   "r"(r12)
			 : "rcx", "r11", "memory");
	return (int64_t)number;
}

#define SYSCALL(name, ...)                                                                         \
	machine_syscall(RT_SYSCALL_MARK, __NR_##name, (const uint64_t[6]){ __VA_ARGS__ })

static inline uint64_t machine_thread_pointer(void)
{
	uint64_t pointer;

	__asm__ volatile("mov %%fs:0, %0" : "=r"(pointer));
	return pointer;
}

static inline uint64_t machine_ticks(void)
{
	return __builtin_ia32_rdtsc();
}

/* Adds in one instruction, so a signal handler sees it done or not begun. Returns the old value. */
static inline uint64_t machine_add(uint64_t *counter, uint64_t amount)
{
	__asm__ volatile("xadd %0, %1" : "+r"(amount), "+m"(*counter) : : "memory");
	return amount;
}

static inline void machine_copy(void *to, const void *from, uint64_t size)
{
	__asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

/* Where entry.S keeps the registers, below the stack pointer that it was entered with. */
static inline uint64_t machine_saved_argument(const uint64_t *stack, uint32_t index)
{
	static const int8_t words[] = { -6, -5, -3, -4, -9, -10 };

	return stack[words[index]];
}

static inline uint64_t machine_saved_result(const uint64_t *stack)
{
	return stack[-2];
}

#define MACHINE_VECTOR_CASE(number)                                                                \
	case number:                                                                               \
		__asm__ volatile("movq %%xmm" #number ", %0" : "=r"(low));                         \
		break

/* The runtime uses none of these itself, so they are still the program's. */
static inline uint64_t machine_vector(uint32_t index)
{
	uint64_t low = 0;

	switch (index) {
		MACHINE_VECTOR_CASE(0);
		MACHINE_VECTOR_CASE(1);
		MACHINE_VECTOR_CASE(2);
		MACHINE_VECTOR_CASE(3);
		MACHINE_VECTOR_CASE(4);
		MACHINE_VECTOR_CASE(5);
		MACHINE_VECTOR_CASE(6);
		MACHINE_VECTOR_CASE(7);
	default:
		break;
	}
	return low;
}

enum {
	MACHINE_LONG_DOUBLE_BYTES = 10
};

struct machine_x87 {
	_Alignas(16) uint8_t bytes[512];
};

/* st(0). Reading it any other way would raise a flag if the function returns no long double. */
static inline const uint8_t *machine_long_double(struct machine_x87 *state)
{
	__asm__ volatile("fxsave64 %0" : "=m"(*state));
	return state->bytes + 32;
}

/* Linux keeps the CPU's number in the limit of a segment. */
static inline uint16_t machine_cpu(void)
{
	uint32_t limit = 0;

	__asm__ volatile("lsl %1, %0" : "+r"(limit) : "r"(0x7b) : "cc");
	return limit & 0xfff;
}

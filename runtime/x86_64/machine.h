/* What the runtime's C code needs from the processor and the kernel's calling convention. */
#pragma once

#include <asm/unistd.h>
#include <stdbool.h>
#include <stdint.h>

#include "../abi.h"

#define MACHINE_CLOCK_SOURCE "tsc" /* the kernel's name for what machine_ticks() reads */

/* The stack as entry.S leaves it for the C code. Changes to the scratch registers take effect. */
struct rt_frame {
	uint64_t r11, r10, r9, r8;
	uint64_t mark;
	uint64_t rbx, rbp, r12, r13, r14, r15; /* only for unwinders */
	uint64_t flags, rdi, rsi, rcx;
	uint64_t second_result, result; /* rdx and rax */
	uint32_t word;	      /* from the stub: a tag and the slot's depth, or an enum rt_hook */
	int32_t probe_offset; /* from `stub` */
	uint64_t stub;	      /* the return address */
};

_Static_assert(__builtin_offsetof(struct rt_frame, stub) -
			       __builtin_offsetof(struct rt_frame, mark) ==
		       RT_FRAME_MARK_BELOW,
	       "the unwind table's offsets");

static inline uint32_t machine_tag(const struct rt_frame *frame)
{
	return frame->word & (RT_KIND_MASK | RT_FUNCTION_MASK);
}

/* It loads the whole word, for the reason that entry.S gives. */
static inline const uint64_t *machine_slot(const struct rt_frame *frame)
{
	const int32_t word = (int32_t)__atomic_load_n(&frame->word, __ATOMIC_RELAXED);

	return (const uint64_t *)((uint64_t)&frame->stub + (uint64_t)(word >> RT_LAP_SHIFT) * 8);
}

static inline uint64_t machine_return_address(const struct rt_frame *frame)
{
	return *machine_slot(frame);
}

static inline const struct rt_probe *machine_probe(const struct rt_frame *frame)
{
	return (const struct rt_probe *)(frame->stub + (uint64_t)frame->probe_offset);
}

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

static inline void machine_set_thread_pointer(uint64_t pointer)
{
	__asm__ volatile("mov %0, %%fs:0" : : "r"(pointer) : "memory");
}

/*
 * A thread that Go has started itself has a spare word there, which is 0. Returns the pointer that
 * the thread must take, or 0 if it has its own.
 */
static inline uint64_t machine_pointer_for_go(uint64_t thread, uint64_t null_thread)
{
	(void)null_thread;
	return machine_thread_pointer() ? 0 : thread;
}

static inline uint64_t machine_goroutine(const struct rt_frame *frame)
{
	return frame->r14;
}

/* Unwinders find a mark on that stack too, with no return address above it. */
static inline void machine_call_on_stack(uint64_t top, void (*function)(struct rt_frame *),
					 struct rt_frame *frame)
{
	uint64_t *mark = (uint64_t *)((top - 2 * sizeof(*frame)) & ~UINT64_C(15));

	mark[RT_FRAME_MARK_BELOW / sizeof(*mark)] = 0;
	*mark = (uint64_t)mark ^ RT_FRAME_MARK;
	__asm__ volatile("xchg %0, %%rsp; call *%1; xchg %0, %%rsp"
			 : "+b"(mark), "+a"(function), "+D"(frame)
			 :
			 : "rcx", "rdx", "rsi", "r8", "r9", "r10", "r11", "cc", "memory");
	*mark = 0;
}

static inline uint64_t machine_ticks(void)
{
	return __builtin_ia32_rdtsc();
}

/* 0, since only the kernel can learn it. */
static inline uint64_t machine_ticks_per_second(void)
{
	return 0;
}

/* No later instruction, such as a read of the clock, starts before the earlier loads are done. */
static inline void machine_finish_loads(void)
{
	__asm__ volatile("lfence" : : : "memory");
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

/* The processor itself notices a store to code. */
static inline void machine_flush_code(uint64_t address, uint64_t size)
{
	(void)address, (void)size;
}

static inline uint64_t machine_argument(const struct rt_frame *frame, uint32_t index)
{
	static const uint8_t words[] = { 12, 13, 15, 14, 3, 2 };

	return ((const uint64_t *)frame)[words[index]];
}

static inline uint64_t machine_syscall_number(const struct rt_frame *frame)
{
	return frame->result;
}

static inline uint64_t machine_syscall_argument(const struct rt_frame *frame, uint32_t index)
{
	return index == 3 ? frame->r10 : machine_argument(frame, index);
}

/* Tells the stub of a hook whether to leave out the syscall or the function. rcx is free there. */
static inline void machine_set_skip(struct rt_frame *frame, bool skips)
{
	frame->rcx = !skips;
}

enum {
	MACHINE_TLS_DIRECTION = -1, /* from the thread pointer to the thread-local variables */
	MACHINE_CLONE_TLS_ARGUMENT = 4,
	MACHINE_JUMP_BYTES = 5
};

/* Where the jump that weft writes at an island leads, or 0 if other code lies there. */
static inline uint64_t machine_jump_target(uint64_t address)
{
	int32_t offset;

	if (*(const uint8_t *)address != 0xe9)
		return 0;
	machine_copy(&offset, (const void *)(address + 1), sizeof(offset));
	/* NOLINTNEXTLINE(clang-analyzer-core.*): it was just copied */
	return address + MACHINE_JUMP_BYTES + (uint64_t)offset;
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

/* No value that is taken needs more than the low half. */
static inline uint64_t machine_vector_high(uint32_t index)
{
	(void)index;
	return 0;
}

enum {
	MACHINE_LONG_DOUBLE_BYTES = 10
};

struct machine_float_state {
	_Alignas(16) uint8_t bytes[512];
};

/* st(0). Reading it any other way would raise a flag if the function returns no long double. */
static inline const uint8_t *machine_long_double(struct machine_float_state *state)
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

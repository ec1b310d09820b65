/* What the runtime's C code needs from the processor and the kernel's calling convention. */
#pragma once

#include <asm/unistd.h>
#include <stdbool.h>
#include <stdint.h>

#include "../abi.h"

#define MACHINE_CLOCK_SOURCE "arch_sys_counter" /* the kernel's name for cntvct_el0 */

/*
 * What a stub takes of the stack, as entry.S leaves it for the C code. Changes to the scratch
 * registers take effect.
 */
struct rt_frame {
	uint64_t x16, link;
	union {
		uint64_t x[16];
		struct {
			uint64_t result, second_result;
		};
	};
	uint64_t x17, x18;
	uint64_t kept[9], goroutine, frame_pointer; /* x19 to x29, only to be read */
	uint32_t word;	      /* from the stub: a tag and the slot's depth, or an enum rt_hook */
	int32_t probe_offset; /* from `stub` */
	uint64_t stub;	      /* the return address */
	uint64_t mark, flags;
	uint64_t spared[3]; /* Go keeps its frame pointer just below its stack pointer */
};

_Static_assert(sizeof(struct rt_frame) == RT_FRAME_BYTES &&
		       __builtin_offsetof(struct rt_frame, x17) == RT_FRAME_X17 &&
		       __builtin_offsetof(struct rt_frame, word) == RT_FRAME_WORD &&
		       __builtin_offsetof(struct rt_frame, mark) == RT_FRAME_MARK_AT,
	       "the offsets of entry.S and the unwind table");

static inline uint32_t machine_tag(const struct rt_frame *frame)
{
	return frame->word & (RT_KIND_MASK | RT_FUNCTION_MASK);
}

/* A call pushes nothing, so this is just the word below the caller's stack pointer. */
static inline const uint64_t *machine_slot(const struct rt_frame *frame)
{
	return (const uint64_t *)(frame + 1) + ((int32_t)frame->word >> RT_LAP_SHIFT);
}

/* Takes off any signature. Without pointer authentication, the instruction does nothing. */
static inline uint64_t machine_plain_address(uint64_t address)
{
	register uint64_t link __asm__("x30") = address;

	__asm__("hint 7 /* xpaclri */" : "+r"(link));
	return link;
}

static inline uint64_t machine_return_address(const struct rt_frame *frame)
{
	return machine_plain_address(frame->link);
}

static inline const struct rt_probe *machine_probe(const struct rt_frame *frame)
{
	return (const struct rt_probe *)(frame->stub +
					 (uint64_t)(frame->probe_offset & ~RT_KEEPS_SCALABLE));
}

static inline int64_t machine_syscall(uint64_t mark, uint64_t number, const uint64_t args[6])
{
	register uint64_t x0 __asm__("x0") = args[0];
	register uint64_t x1 __asm__("x1") = args[1];
	register uint64_t x2 __asm__("x2") = args[2];
	register uint64_t x3 __asm__("x3") = args[3];
	register uint64_t x4 __asm__("x4") = args[4];
	register uint64_t x5 __asm__("x5") = args[5];
	register uint64_t x8 __asm__("x8") = number;
	register uint64_t x9 __asm__("x9") = mark;

	/* The mark must not stay for a syscall of the program's. */
	__asm__ volatile("svc 0; mov %1, 0"
			 : "+r"(x0), "+r"(x9)
			 : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8)
			 : "memory");
	return (int64_t)x0;
}

#define SYSCALL(name, ...)                                                                         \
	machine_syscall(RT_SYSCALL_MARK, __NR_##name, (const uint64_t[6]){ __VA_ARGS__ })

static inline uint64_t machine_thread_pointer(void)
{
	uint64_t pointer;

	__asm__ volatile("mrs %0, tpidr_el0" : "=r"(pointer));
	return pointer;
}

static inline void machine_set_thread_pointer(uint64_t pointer)
{
	__asm__ volatile("msr tpidr_el0, %0" : : "r"(pointer) : "memory");
}

/*
 * Without cgo, Go sets no thread pointer, so a new thread has that of the one which started it.
 * Returns the pointer that the thread must take, or 0 if it has its own.
 */
static inline uint64_t machine_pointer_for_go(uint64_t thread, uint64_t null_thread)
{
	const uint64_t pointer = machine_thread_pointer(), own = thread | 1 << RT_GO_POINTER_BIT;
	const bool is_ours = !pointer || pointer == null_thread || pointer >> RT_GO_POINTER_BIT & 1;

	return is_ours && pointer != own ? own : 0;
}

static inline uint64_t machine_goroutine(const struct rt_frame *frame)
{
	return frame->goroutine;
}

/* Unwinders find a mark on that stack too, with no return address beside it. */
static inline void machine_call_on_stack(uint64_t top, void (*function)(struct rt_frame *),
					 struct rt_frame *frame)
{
	struct rt_frame *base = (struct rt_frame *)(top & ~UINT64_C(15)) - 1;
	register uint64_t argument __asm__("x0") = (uint64_t)frame;
	register uint64_t code __asm__("x1") = (uint64_t)function;
	register uint64_t stack __asm__("x2") = (uint64_t)base;

	base->stub = 0;
	base->mark = (uint64_t)&base->mark ^ RT_FRAME_MARK;
	__asm__ volatile("mov x19, sp; mov sp, %2; blr %1; mov sp, x19"
			 : "+r"(argument), "+r"(code), "+r"(stack)
			 :
			 : "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13",
			   "x14", "x15", "x16", "x17", "x19", "x30", "cc", "memory");
	base->mark = 0;
}

/* It may be read a little before the earlier instructions have finished. */
static inline uint64_t machine_ticks(void)
{
	uint64_t ticks;

	__asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
	return ticks;
}

static inline uint64_t machine_ticks_per_second(void)
{
	uint64_t rate;

	__asm__("mrs %0, cntfrq_el0" : "=r"(rate));
	return rate;
}

/* No later instruction, such as a read of the clock, starts before the earlier loads are done. */
static inline void machine_finish_loads(void)
{
	__asm__ volatile("dsb ld; isb" : : : "memory");
}

/* A signal handler sees it done or not begun. It orders nothing. Returns the old value. */
static inline uint64_t machine_add(uint64_t *counter, uint64_t amount)
{
	return __atomic_fetch_add(counter, amount, __ATOMIC_RELAXED);
}

static inline void machine_copy(void *to, const void *from, uint64_t size)
{
	for (uint64_t i = 0; i < size; i++)
		((volatile uint8_t *)to)[i] = ((const uint8_t *)from)[i];
}

/* Makes every processor fetch the code that was just stored. No cache has a shorter line. */
static inline void machine_flush_code(uint64_t address, uint64_t size)
{
	const uint64_t line_bytes = 16, start = address & -line_bytes;

	for (uint64_t at = start; at < address + size; at += line_bytes)
		__asm__ volatile("dc cvau, %0" : : "r"(at) : "memory");
	__asm__ volatile("dsb ish" : : : "memory");
	for (uint64_t at = start; at < address + size; at += line_bytes)
		__asm__ volatile("ic ivau, %0" : : "r"(at) : "memory");
	__asm__ volatile("dsb ish; isb" : : : "memory");
}

static inline uint64_t machine_argument(const struct rt_frame *frame, uint32_t index)
{
	return frame->x[index];
}

static inline uint64_t machine_syscall_number(const struct rt_frame *frame)
{
	return frame->x[8];
}

static inline uint64_t machine_syscall_argument(const struct rt_frame *frame, uint32_t index)
{
	return frame->x[index];
}

/* Tells the stub of a hook whether to leave out the syscall or the function. */
static inline void machine_set_skip(struct rt_frame *frame, bool skips)
{
	frame->stub += skips ? sizeof(uint32_t) : 0;
}

enum {
	MACHINE_TLS_DIRECTION = 1, /* from the thread pointer to the thread-local variables */
	MACHINE_CLONE_TLS_ARGUMENT = 3,
	MACHINE_JUMP_BYTES = 4
};

/* Where the jump at an address leads, or 0 if other code lies there. */
static inline uint64_t machine_jump_target(uint64_t address)
{
	const uint32_t insn = *(const uint32_t *)address;

	return insn >> 26 == 5 ? address + (uint64_t)((int32_t)(insn << 6) >> 4) : 0;
}

enum {
	MACHINE_LONG_DOUBLE_BYTES = 16
};

struct machine_float_state {
	uint64_t words[2];
};

/* The runtime uses none of these itself, so they are still the program's. It is in entry.S. */
__attribute__((visibility("hidden"))) struct machine_float_state
machine_wide_vector(uint32_t index);

static inline uint64_t machine_vector(uint32_t index)
{
	return machine_wide_vector(index).words[0];
}

static inline uint64_t machine_vector_high(uint32_t index)
{
	return machine_wide_vector(index).words[1];
}

static inline const uint8_t *machine_long_double(struct machine_float_state *state)
{
	*state = machine_wide_vector(0);
	return (const uint8_t *)state->words;
}

static inline uint16_t machine_cpu(void)
{
	uint32_t cpu = 0;

	SYSCALL(getcpu, (uint64_t)&cpu);
	return (uint16_t)cpu;
}

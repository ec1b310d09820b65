/*
 * The hot path.
 *
 * A stub moves the stack pointer down by a struct rt_frame, saves x16 and x30 there, and calls a
 * gate with a word in x16. The word holds a cell's tag, and in its top byte how many words above the
 * frame the slot lies. Above the word comes the offset of a struct rt_probe, for two of the gates.
 * Nothing writes to a return address, so whatever walks the stack finds the program's own.
 *
 * Every other register is preserved. No instruction here sets the flags, and call_c saves them. Up
 * to the label `marked` neither the stack pointer nor x30 changes, and after it the registers lie in
 * the frame. The unwind table (frame_tables.c) relies on both.
 *
 * A cell is reserved by an exclusive store, which fails if a signal came since the load. So a
 * handler that interrupts a hook takes the next one. The word with the tag is stored last, with
 * release order, and the recorder loads it with acquire order.
 */
#include <asm/unistd.h>

#include "../abi.h"

	.arch armv8-a+sve

#define X(number) (RT_FRAME_X0 + 8 * (number))
#define THREAD_SHIFT 6
#define THREAD_BITS 13
#define NEAR_SHIFT 13
#define TAG_BITS RT_LAP_SHIFT

#if RT_THREAD_BYTES != 1 << THREAD_SHIFT || RT_THREAD_COUNT != 1 << THREAD_BITS || RT_NEAR_BYTES != 1 << NEAR_SHIFT
#error "the shifts must follow abi.h"
#endif

.macro SAVE
	stp x0, x1, [sp, X(0)]
	stp x2, x3, [sp, X(2)]
.endm

.macro RETURN
	ldp x0, x1, [sp, X(0)]
	ldp x2, x3, [sp, X(2)]
	ret
.endm

/* Points x1 at the slot. */
.macro FIND_SLOT
	sbfx x1, x16, RT_LAP_SHIFT, 8
	add x1, sp, x1, lsl 3
	add x1, x1, RT_FRAME_BYTES
.endm

/* Points x2 at the thread, or jumps to `slow` if its hot path is closed. */
.macro FIND_THREAD slow
	mrs x0, tpidr_el0
	ldr x1, hash_factor
	adr x2, rt_threads
	mul x1, x0, x1
	ubfx x1, x1, RT_THREAD_HASH_SHIFT + THREAD_SHIFT, THREAD_BITS
	add x2, x2, x1, lsl THREAD_SHIFT
	ldp x1, x3, [x2, RT_THREAD_KEY]
	eor x0, x0, x1
	cbnz x0, \slow
	ldr x1, [x2, RT_THREAD_LIMIT]
	sub x3, x3, x1
	tbz x3, 63, \slow
.endm

/* Writes the words in x3 and x1 as a cell, with the lap in the top byte. It keeps x2. */
.macro PUT_CELL
	add x2, x2, RT_THREAD_HEAD
1:	ldxr x0, [x2]
	add x16, x0, RT_CELL_BYTES
	stxr w0, x16, [x2]
	cbnz w0, 1b
	sub x16, x16, RT_CELL_BYTES
	lsr x0, x16, RT_RING_SHIFT
	bfi x1, x0, 32 + RT_LAP_SHIFT, 8
	ldr x0, [x2, RT_THREAD_CELLS - RT_THREAD_HEAD]
	and x16, x16, RT_RING_BYTES - 1
	add x0, x0, x16
	str x3, [x0], 8
	stlr x1, [x0]
.endm

/* Writes a cell for the slot in x1. */
.macro RECORD
	mrs x3, cntvct_el0
	bfi x3, x1, 48, 16
	ubfx x1, x1, 16, 32
	bfi x1, x16, 32, TAG_BITS
	PUT_CELL
.endm

.macro TO_C function
	adr x1, \function
	b call_c
.endm

.macro C_ENTRY name, function
\name:
	SAVE
	TO_C \function
.endm

/* What C or the kernel calls brings no frame, so it has a stub here. Each has four instructions. */
.macro OWN_STUB name
\name:
	stp x16, x30, [sp, -RT_FRAME_BYTES]!
	bl .L\name
	ldp x16, x30, [sp], RT_FRAME_BYTES
	ret
.endm

.macro OWN_ENTRY name, function
.L\name:
	mov x16, 0
	SAVE
	TO_C \function
.endm

	.section .header, "ax"
header:
	.long enter - header, enter_judged - header, enter_probed - header
	.long exit - header, exit_if_open - header, exit_numbered - header, exit_probed - header
	.long hook - header, language - header, language_quick - header, language_throw - header
	.long go - header
	.long start - header, on_trigger - header, leave_trigger - header, write_span - header
	.long marked - header
	.asciz RT_ARENA_NAME /* for memfd_create */

	.balign 8
hash_factor:
	.quad RT_THREAD_HASH_FACTOR
golden_ratio:
	.quad 0x9e3779b97f4a7c15

/* Unwinders know a signal's frame by these very instructions. */
leave_trigger:
	mov x8, __NR_rt_sigreturn
	svc 0

	OWN_STUB start
	OWN_STUB on_trigger
	OWN_STUB write_span

/* A signed return address differs only in its high bits. The C code compares the rest. */
	.balign 64
enter:
	SAVE
	and w0, w16, RT_FUNCTION_MASK
	cbz w0, .Ljump
.Lenter:
	FIND_THREAD .Lenter_slowly
	ldr w0, [sp, RT_FRAME_LINK]
	ldr w1, rt_state + RT_STATE_RESTORER
	eor w0, w0, w1
	cbz w0, .Lenter_slowly
	FIND_SLOT
	str x1, [x2, RT_THREAD_FLOOR]
	RECORD
	RETURN
.Ljump:
	ldr w0, rt_state + RT_STATE_FOLLOWS_HEAP
	cbz w0, .Lenter
.Lenter_slowly:
	TO_C rt_enter_slowly

/* The word before the probe has the bits of an address that are no signature. */
	.balign 64
enter_judged:
	SAVE
	add x2, x30, x16, asr 32
	and x2, x2, ~RT_KEEPS_SCALABLE
	ldp x1, x3, [x2, -8]
	ldr x0, [sp, RT_FRAME_LINK]
	and x0, x0, x1
	sub x0, x0, x3
	ldp x2, x3, [x2, 8]
	sub x3, x0, x3
	bic x3, x3, x0
	tbz x3, 63, .Lenter_probed
	lsr x0, x0, 1
	lsr x1, x0, 6
	ldr x1, [x2, x1, lsl 3]
	lsr x1, x1, x0
	tbnz x1, 0, .Lenter
	orr x16, x16, RT_KIND_LOOSE
	b .Lenter

	.balign 64
exit:
	SAVE
	FIND_THREAD .Lexit_slowly
	FIND_SLOT
.Lexit:
	add x0, x1, 8
	str x0, [x2, RT_THREAD_FLOOR]
	RECORD
	RETURN
.Lexit_slowly:
	TO_C rt_exit_slowly

/* Goes on to write the exit, unless no frame can be open at the slot. */
.macro EXIT_IF_OPEN
	ldr x0, [x2, RT_THREAD_FLOOR]
	sub x0, x0, x1
	sub x0, x0, 1
	lsr x0, x0, NEAR_SHIFT
	cbnz x0, .Lexit
.endm

	.balign 64
exit_if_open:
	SAVE
	FIND_THREAD .Lexit_slowly
	FIND_SLOT
	EXIT_IF_OPEN
	RETURN

	.balign 64
exit_numbered:
	SAVE
	FIND_THREAD .Lexit_slowly
	FIND_SLOT
	and w0, w16, RT_EXIT_IF_OPEN
	cbz w0, .Lexit
	EXIT_IF_OPEN
	ldrh w0, [x2, RT_THREAD_SKIPS]
	cbz w0, .Lexit_slowly
	sub w0, w0, 1
	strh w0, [x2, RT_THREAD_SKIPS]
	RETURN

/* The most common value, one word that is sure to be wanted, needs no C. */
	.balign 64
exit_probed:
	SAVE
	and w0, w16, RT_FUNCTION_MASK
	sub w0, w0, RT_EXIT_ONE_WORD
	cbnz w0, .Lexit_probed
	FIND_THREAD .Lexit_probed
	str x16, [sp, RT_FRAME_WORD]
	ldr x3, [sp, X(0)]
	mov x1, RT_FIRST_DATA_TAG << 32
	PUT_CELL
	sub x2, x2, RT_THREAD_HEAD
	ldr x16, [sp, RT_FRAME_WORD]
	FIND_SLOT
	b .Lexit
.Lexit_probed:
	TO_C rt_probe_exit

enter_probed:
	SAVE
.Lenter_probed:
	TO_C rt_probe_entry

#define GO(offset) rt_state + RT_STATE_GO + offset

/* Go keeps the goroutine in x28. See go.c for the checks, and machine_pointer_for_go(). */
	.balign 64
go:
	SAVE
	FIND_THREAD .Lgo_slowly
	mrs x0, tpidr_el0
	tbz x0, RT_GO_POINTER_BIT, 1f
	ldr w1, GO(RT_GO_THREAD_FIELD)
	ldr x1, [x28, x1]
	orr x1, x1, 1 << RT_GO_POINTER_BIT
	eor x0, x0, x1
	cbnz x0, .Lgo_slowly
1:	ldr w0, GO(0)
	ldr x0, [x28, x0]
	mvn x0, x0
	ldr x1, [x2, RT_THREAD_FLOOR]
	eor x1, x1, x0
	cbnz x1, .Lgo_slowly
	and x0, x0, RT_GO_WRITER_COUNT - 1
	adr x1, GO(RT_GO_WRITERS)
	ldr w1, [x1, x0, lsl 2]
	eor w1, w1, w2
	cbnz w1, .Lgo_slowly
	FIND_SLOT
	ldr x0, [x28, RT_GO_STACK_TOP]
	sub x1, x1, x0
	add x1, x1, 1
	RECORD
	RETURN
.Lgo_slowly:
	TO_C rt_go_slowly

#define LANGUAGE(offset) rt_state + RT_STATE_LANGUAGE + offset

/* Loads the word at an offset that struct rt_language has, from the object in x0. */
.macro LOAD_FIELD offset, to
	ldr w3, LANGUAGE(\offset)
	ldr \to, [x0, x3]
.endm

/* Works out python_key() of the thread's frame. */
	.balign 64
language_quick:
	SAVE
	ldr x0, LANGUAGE(0)
	cbz x0, .Llanguage_slowly
	tbz x0, 63, 1f
	mrs x1, tpidr_el0
	sub x0, x1, x0
1:	ldr x0, [x0]
	LOAD_FIELD 8, x0
	ldrsw x3, LANGUAGE(12)
	tbnz x3, 63, 2f
	ldr x0, [x0, x3]
2:	LOAD_FIELD 20, x2
	LOAD_FIELD 16, x0
	and x0, x0, -8
	add x2, x0, x2, lsl 16
	LOAD_FIELD 24, x1
	add x2, x2, x1, lsl 8
	LOAD_FIELD 28, w1
	add x2, x2, x1, lsl 44
	LOAD_FIELD 32, x0
	LOAD_FIELD 36, x0
	add x2, x2, x0
	ldr x0, golden_ratio
	mul x2, x2, x0
	lsr x0, x2, RT_ANSWER_SET_SHIFT
	and x0, x0, RT_ANSWER_COUNT - 2
	and x2, x2, ~RT_ANSWER_MASK
	adrp x1, rt_control + RT_CONTROL_ANSWERS
	add x1, x1, x0, lsl 3
	ldp x0, x1, [x1]
	eor x0, x0, x2
	cbz x0, 3f
	eor x1, x1, x2
	cbnz x1, .Llanguage_slowly
3:	RETURN
language:
	SAVE
.Llanguage_slowly:
	TO_C rt_language_hook

language_throw:
	cbnz w2, language
	ret

	C_ENTRY hook, rt_hook_run
	OWN_ENTRY start, rt_modules_changed
	OWN_ENTRY on_trigger, rt_on_trigger
	OWN_ENTRY write_span, rt_write_span

.Lback_from_c:
	str xzr, [sp, RT_FRAME_MARK_AT]
	RETURN

.macro PAIRS op
	\op x4, x5, [sp, X(4)]
	\op x6, x7, [sp, X(6)]
	\op x8, x9, [sp, X(8)]
	\op x10, x11, [sp, X(10)]
	\op x12, x13, [sp, X(12)]
	\op x14, x15, [sp, X(14)]
	\op x17, x18, [sp, RT_FRAME_X17]
	\op x19, x20, [sp, RT_FRAME_X19]
.endm

/* A syscall clears the scalable vectors beyond 128 bits, and the predicates. */
.macro SCALABLE op
	.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
	\op p\n, [sp, \n, mul vl]
	.endr
	.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
	\op z\n, [sp, 3 + \n, mul vl]
	.endr
.endm

/* Calls the function in x1 with the struct rt_frame. The C code uses no vector register. */
call_c:
	PAIRS stp
	stp x21, x22, [sp, RT_FRAME_X19 + 16]
	stp x23, x24, [sp, RT_FRAME_X19 + 32]
	stp x25, x26, [sp, RT_FRAME_X19 + 48]
	stp x27, x28, [sp, RT_FRAME_X19 + 64]
	stp x29, x16, [sp, RT_FRAME_X19 + 80]
	mrs x2, nzcv
	str x2, [sp, RT_FRAME_FLAGS]
	add x2, sp, RT_FRAME_MARK_AT
	mov w3, RT_FRAME_MARK & 0xffff
	movk w3, RT_FRAME_MARK >> 16, lsl 16
	eor x2, x2, x3
	stp x30, x2, [sp, RT_FRAME_STUB]
marked:
	mov x0, sp
	tbnz x16, 32, 2f
	blr x1
1:	ldr x2, [sp, RT_FRAME_FLAGS]
	msr nzcv, x2
	PAIRS ldp
	ldr x30, [sp, RT_FRAME_STUB]
	b .Lback_from_c
2:	mov x19, sp
	addvl sp, sp, -32
	addvl sp, sp, -3
	SCALABLE str
	rdffr p0.b
	str p0, [sp, 16, mul vl]
	blr x1
	ldr p0, [sp, 16, mul vl]
	wrffr p0.b
	SCALABLE ldr
	mov sp, x19
	b 1b

	.globl machine_wide_vector
	.hidden machine_wide_vector
machine_wide_vector:
	adr x1, 1f
	and w0, w0, 7
	add x1, x1, w0, uxtw 4
	br x1
1:	.irp n, 0,1,2,3,4,5,6,7
	mov x0, v\n\().d[0]
	mov x1, v\n\().d[1]
	ret
	nop
	.endr

	.section .note.GNU-stack, "", @progbits

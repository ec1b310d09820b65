/*
 * Copied into the process. sp points at the frame throughout, until the last instruction but one. A
 * thread is put in at the gate, as if its syscall had been interrupted. Every syscall is made there.
 *
 * Branches through x17 are returns, which need no landing pad. x17 is not given back.
 */
#include <asm/errno.h>
#include <asm/unistd.h>

#include "kernel/finisher_layout.h"

.macro syscall_then label
	adr	x17, \label
	str	x17, [sp, FRAME_RESUME]
	b	.Lgate
\label:
.endm

	.section .rodata
	.balign	4
	.globl	finisher_code, finisher_polled, finisher_called, finisher_gate, finisher_end
	.hidden	finisher_code, finisher_polled, finisher_called, finisher_gate, finisher_end
finisher_code:
.Lpoll_if_short:
	ldp	x1, x2, [sp, FRAME_DONE]	/* and the goal */
	cmp	x1, x2
	b.hs	.Lreturn
	mov	x8, __NR_ppoll
	add	x0, sp, FRAME_POLL
	mov	x1, 1
	ldr	x2, [sp, FRAME_POLL_TIMEOUT]
	mov	x3, 0
	syscall_then .Lpolled
finisher_polled:
	tbnz	x0, 63, .Lreturn
	cbnz	x0, .Lready
	/* The time is up. A call that cannot block takes what there is, once. */
	ldrsw	x0, [sp, FRAME_EXPIRED]
	ldrb	w1, [sp, FRAME_REPEATS]
	strb	wzr, [sp, FRAME_REPEATS]
	cbz	w1, .Lreturn
.Lready:
	ldrh	w1, [sp, FRAME_POLL + 6]
	ldrh	w2, [sp, FRAME_ENDING_EVENTS]
	tst	w1, w2
	b.ne	.Lreturn
.Lcall:
	ldp	x8, x0, [sp, FRAME_NUMBER]	/* and the first argument */
	ldp	x1, x2, [sp, FRAME_ARGS + 8]
	ldp	x3, x4, [sp, FRAME_ARGS + 24]
	ldr	x5, [sp, FRAME_ARGS + 40]
	syscall_then .Lcalled
finisher_called:
	cmn	x0, EAGAIN
	b.eq	.Lshort
	cmp	x0, 0
	b.le	.Lreturn
	ldr	x3, [sp, FRAME_DONE]
	add	x3, x3, x0
	str	x3, [sp, FRAME_DONE]
	add	x1, x1, x0
	sub	x2, x2, x0
	stp	x1, x2, [sp, FRAME_ARGS + 8]
	cbz	x2, .Lnext_part
.Lshort:
	ldrb	w1, [sp, FRAME_REPEATS]
	cbnz	w1, .Lpoll_if_short
	b	.Lreturn
.Lnext_part:
	ldr	w1, [sp, FRAME_PARTS_LEFT]
	subs	w1, w1, 1
	str	w1, [sp, FRAME_PARTS_LEFT]
	b.mi	.Lreturn
	ldr	x3, [sp, FRAME_NEXT_PART]
	ldp	x1, x2, [x3], 16
	str	x3, [sp, FRAME_NEXT_PART]
	cbz	x2, .Lnext_part
	stp	x1, x2, [sp, FRAME_ARGS + 8]
	b	.Lcall
.Lreturn:
	ldr	x1, [sp, FRAME_DONE]
	cmp	x1, 0
	csel	x0, x1, x0, ne
	ldp	x1, x17, [sp, FRAME_FLAGS]	/* and the program's pc */
	msr	nzcv, x1
	ldp	x1, x2, [sp, FRAME_SAVED_ARGS + 8]
	ldp	x3, x4, [sp, FRAME_SAVED_ARGS + 24]
	ldp	x5, x8, [sp, FRAME_SAVED_ARGS + 40]	/* and the number */
	add	sp, sp, FRAME_DEPTH_BYTES
	ret	x17
finisher_gate:
.Lgate:
	svc	0
	ldr	x17, [sp, FRAME_RESUME]
	ret	x17
finisher_end:

	.section .note.GNU-stack, "", @progbits

/*
 * Copied into the process. rsp points at the frame throughout, until the last instruction. A thread
 * is put in at the gate, as if its syscall had been interrupted.
 *
 * Every syscall is made at the gate, so that is where a thread sleeps and where signals find it. The
 * frame names the gate to use: a copy that has an unwind table, or else the one here.
 */
#include <asm/errno.h>
#include <asm/unistd.h>

#include "kernel/finisher_layout.h"

.macro load_arguments at
	mov	\at(%rsp), %rdi
	mov	\at+8(%rsp), %rsi
	mov	\at+16(%rsp), %rdx
	mov	\at+24(%rsp), %r10
	mov	\at+32(%rsp), %r8
	mov	\at+40(%rsp), %r9
.endm

.macro syscall_then label
	lea	\label(%rip), %rcx
	mov	%rcx, FRAME_RESUME(%rsp)
	jmp	*FRAME_GATE(%rsp)
\label:
.endm

	.section .rodata
	.globl	finisher_code, finisher_polled, finisher_called, finisher_gate, finisher_end
	.hidden	finisher_code, finisher_polled, finisher_called, finisher_gate, finisher_end
finisher_code:
.Lpoll_if_short:
	mov	FRAME_DONE(%rsp), %rcx
	cmp	FRAME_GOAL(%rsp), %rcx
	jae	.Lreturn
	mov	$__NR_ppoll, %eax
	lea	FRAME_POLL(%rsp), %rdi
	mov	$1, %esi
	mov	FRAME_POLL_TIMEOUT(%rsp), %rdx
	xor	%r10d, %r10d
	syscall_then .Lpolled
finisher_polled:
	test	%rax, %rax
	js	.Lreturn
	jnz	.Lready
	/* The time is up. A call that cannot block takes what there is, once. */
	movslq	FRAME_EXPIRED(%rsp), %rax
	shrb	FRAME_REPEATS(%rsp)
	jnc	.Lreturn
.Lready:
	movzwl	FRAME_POLL+6(%rsp), %ecx
	test	%cx, FRAME_ENDING_EVENTS(%rsp)
	jnz	.Lreturn
.Lcall:
	mov	FRAME_NUMBER(%rsp), %rax
	load_arguments FRAME_ARGS
	syscall_then .Lcalled
finisher_called:
	cmp	$-EAGAIN, %rax
	je	.Lshort
	test	%rax, %rax
	jle	.Lreturn
	add	%rax, FRAME_DONE(%rsp)
	add	%rax, FRAME_ARGS+8(%rsp)
	sub	%rax, FRAME_ARGS+16(%rsp)
	jz	.Lnext_part
.Lshort:
	cmpb	$0, FRAME_REPEATS(%rsp)
	jne	.Lpoll_if_short
	jmp	.Lreturn
.Lnext_part:
	decl	FRAME_PARTS_LEFT(%rsp)
	js	.Lreturn
	mov	FRAME_NEXT_PART(%rsp), %rcx
	addq	$16, FRAME_NEXT_PART(%rsp)
	mov	(%rcx), %rsi
	mov	8(%rcx), %rcx
	jrcxz	.Lnext_part
	mov	%rsi, FRAME_ARGS+8(%rsp)
	mov	%rcx, FRAME_ARGS+16(%rsp)
	jmp	.Lcall
.Lreturn:
	mov	FRAME_DONE(%rsp), %rcx
	test	%rcx, %rcx
	cmovnz	%rcx, %rax
	load_arguments FRAME_SAVED_ARGS
	popfq
	ret	$FRAME_DEPTH_BYTES - 16
finisher_gate:
	syscall
	jmp	*FRAME_RESUME(%rsp)
finisher_end:

	.section .note.GNU-stack, "", @progbits

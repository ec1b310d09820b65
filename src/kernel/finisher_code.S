/*
 * Copied into the process. rsp points at the frame throughout, until the last instruction. A thread
 * is put in at finisher_polled or finisher_called, as if that syscall had been interrupted.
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

	.section .rodata
	.globl	finisher_code, finisher_polled, finisher_called, finisher_end
	.hidden	finisher_code, finisher_polled, finisher_called, finisher_end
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
	syscall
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
	syscall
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
	ret	$FRAME_BYTES + FRAME_RED_ZONE_BYTES - 16
finisher_end:

	.section .note.GNU-stack, "", @progbits

/*
 * The hot path.
 *
 * A patched function jumps to its stub, which saves rax, points rax at the displaced instructions
 * (the body) and jumps to rt_enter. The function's id lies just before the body. rt_enter writes a
 * cell, pops the return address and jumps to the thunk that stands for it:
 *
 *	call *-16(%rsp)		the body, so that its return is predicted
 *	push real(%rip)
 *	jmp rt_exit
 *
 * A thunk belongs to a return address, not to a frame. So nothing is kept per call, and stacks may
 * be abandoned, switched, copied or returned to twice.
 *
 * Every register but the flags is preserved. Scratch space is the red zone, which is dead on entry
 * and on return, and which signal handlers do not touch.
 *
 * A cell is reserved with one xadd, so a signal handler that interrupts a hook takes the next one.
 */
#include <asm/unistd.h>

#include "abi.h"

#define BODY	-8
#define RAX	-16
#define RDX	-24
#define RCX	-32
#define RSI	-40
#define RDI	-48
#define THUNK	-56
#define SCRATCH	64

/* rsi holds rt_sites, and the other tables are reached from there. */
#define FROM_SITES(offset) ((offset) - RT_SITES_OFFSET)

.macro SAVE
	mov %rdx, RDX(%rsp)
	mov %rcx, RCX(%rsp)
	mov %rsi, RSI(%rsp)
	mov %rdi, RDI(%rsp)
	lea rt_sites(%rip), %rsi
.endm

.macro RESTORE
	mov RAX(%rsp), %rax
	mov RDX(%rsp), %rdx
	mov RCX(%rsp), %rcx
	mov RSI(%rsp), %rsi
	mov RDI(%rsp), %rdi
.endm

/* Writes a cell with the tag in edi, or jumps to `slow` with edi intact. */
.macro RECORD slow
	mov %fs:0, %rdx
	imul $RT_THREAD_HASH_FACTOR, %rdx, %rcx
	shr $RT_THREAD_HASH_SHIFT, %rcx
	and $RT_THREAD_HASH_MASK, %ecx
	lea FROM_SITES(RT_THREADS_OFFSET)(%rsi, %rcx), %rcx
	cmp %rdx, RT_THREAD_KEY(%rcx)
	jne \slow
	mov RT_THREAD_CELLS(%rcx), %rsi
	mov RT_THREAD_HEAD(%rcx), %rax
	cmp RT_THREAD_LIMIT(%rcx), %rax
	jae \slow
	rdtsc
	shl $32, %rdx
	or %rdx, %rax
	mov $RT_CELL_BYTES, %edx
	xadd %rdx, RT_THREAD_HEAD(%rcx)
	lea (, %rdx, 1 << (RT_LAP_SHIFT - RT_RING_SHIFT)), %ecx
	and $RT_RING_BYTES - 1, %edx
	and $0xff << RT_LAP_SHIFT, %ecx
	or %edi, %ecx
	mov %rax, (%rsi, %rdx)
	mov %rsp, 6(%rsi, %rdx)
	mov %ecx, 12(%rsi, %rdx)
.endm

/* Calls function(edi, slot, body). The C code uses no vector or x87 register. */
.macro CALL_C function
	mov %rsp, %rsi
	mov BODY(%rsp), %rdx
	lea -SCRATCH(%rsp), %rsp
	push %r8
	push %r9
	push %r10
	push %r11
	push %rbp
	mov %rsp, %rbp
	and $-16, %rsp
	call \function
	leave
	pop %r11
	pop %r10
	pop %r9
	pop %r8
	lea SCRATCH(%rsp), %rsp
.endm

	.section .header, "ax"
header:
	.long rt_enter - header, rt_translate - header, rt_exit - header
	.long rt_hook - header, rt_start - header
	.long rt_enter_probed - header, rt_exit_probed - header
	.long rt_on_trigger - header, rt_leave_trigger - header, rt_write_span - header
	.asciz RT_ARENA_NAME /* for memfd_create */

	.balign 64
rt_enter:
	mov %rax, BODY(%rsp)
	SAVE
	mov -4(%rax), %edi
	mov (%rsp), %rdx
	mov %edx, %eax
	and $(RT_SITE_COUNT - 1) * 2, %eax
	mov (%rsi, %rax, 2), %ecx
	cmp %rdx, FROM_SITES(RT_REALS_OFFSET)(%rsi, %rcx)
	jne .Lother_site
.Lknown_site:
	lea FROM_SITES(RT_THUNKS_OFFSET)(%rsi, %rcx, 2), %rcx
	mov %rcx, THUNK(%rsp)
	RECORD .Lenter_slowly
.Lcall_body:
	RESTORE
	add $8, %rsp
	jmp *THUNK - 8(%rsp)

.Lother_site:
	/* A thunk as the return address means that a traced function jumped here. */
	lea FROM_SITES(RT_THUNKS_OFFSET)(%rsi), %rcx
	sub %rdx, %rcx
	cmp $-RT_THUNK_COUNT * RT_THUNK_BYTES, %rcx
	jae .Ltail_call
.Lprobe:
	add $2, %eax
	and $(RT_SITE_COUNT - 1) * 2, %eax
	mov (%rsi, %rax, 2), %ecx
	test %ecx, %ecx
	jz .Lenter_slowly
	cmp %rdx, FROM_SITES(RT_REALS_OFFSET)(%rsi, %rcx)
	jne .Lprobe
	jmp .Lknown_site

.Ltail_call:
	or $RT_KIND_TAIL, %edi
	RECORD .Lenter_slowly
.Ljump_to_body:
	RESTORE
	jmp *BODY(%rsp)

.Lenter_slowly:
	CALL_C rt_enter_slowly
.Lentered:
	mov %rax, THUNK(%rsp)
	test %rax, %rax
	jnz .Lcall_body
	jmp .Ljump_to_body

/* The same for a function whose stub holds a struct rt_probe. */
rt_enter_probed:
	mov %rax, BODY(%rsp)
	SAVE
	CALL_C rt_probe_entry
	jmp .Lentered

/* Its thunk calls here, and returns by itself. */
rt_exit_probed:
	mov %rax, RAX(%rsp)
	SAVE
	CALL_C rt_probe_exit
	jmp .Lreturn

	.balign 64
rt_exit:
	mov %rax, RAX(%rsp)
	SAVE
	mov $RT_KIND_EXIT, %edi
	RECORD .Lexit_slowly
.Lreturn:
	RESTORE
	ret

.Lexit_slowly:
	CALL_C rt_exit_slowly
	jmp .Lreturn

/* For a function that reads its return address: turns the word that was pushed into the real one. */
rt_translate:
	pushf
	push %rax
	push %rdx
	mov 32(%rsp), %rax
	lea rt_base + RT_THUNKS_OFFSET(%rip), %rdx
	sub %rdx, %rax
	cmp $RT_THUNK_COUNT * RT_THUNK_BYTES, %rax
	jae 1f
	shr $4, %rax
	lea rt_reals(%rip), %rdx
	mov (%rdx, %rax, 8), %rax
	mov %rax, 32(%rsp)
1:	pop %rdx
	pop %rax
	popf
	ret

/* A hook's stub steps over the red zone, pushes an enum rt_hook and calls here. */
rt_hook:
	pushf
	push %rax
	push %rcx
	push %rdx
	push %rsi
	push %rdi
	push %r8
	push %r9
	push %r10
	push %r11
	mov %rsp, %rdi
	push %rbp
	mov %rsp, %rbp
	and $-16, %rsp
	call rt_hook_run
	leave
	pop %r11
	pop %r10
	pop %r9
	pop %r8
	pop %rdi
	pop %rsi
	pop %rdx
	pop %rcx
	pop %rax
	popf
	ret

rt_start:
	jmp rt_modules_changed

/* Unwinders know a signal's frame by these very bytes. */
rt_leave_trigger:
	mov $__NR_rt_sigreturn, %rax
	syscall

	.section .note.GNU-stack, "", @progbits

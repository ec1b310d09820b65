/*
 * The hot path.
 *
 * A stub stores a word at -16(%rsp) and calls a gate. At a return it stores the word at -8(%rsp) and
 * jumps, and the gate returns for the function. The word holds a cell's tag, and in its top byte how
 * many words above the gate's stack pointer the slot lies. For two of the gates, the offset of a
 * struct rt_probe follows the word. A gate never writes to a slot, so whatever walks the stack finds
 * the program's own return addresses.
 *
 * Every register and the flags are preserved. Scratch space is the red zone, which signal handlers
 * do not touch. Up to the label `marked` the stack pointer does not move, and after it the registers
 * lie in a struct rt_frame. The unwind table (frame_tables.c) relies on both.
 *
 * A cell is reserved with one xadd, so a signal handler that interrupts a hook takes the next one.
 */
#include <asm/unistd.h>

#include "../abi.h"

#define WORD	-8
#define PROBE	-4
#define RAX	-16
#define RDX	-24
#define RCX	-32
#define RSI	-40
#define RDI	-48
#define FLAGS	-56
#define KEPT	-104 /* the six registers that a callee keeps */
#define MARK	-RT_FRAME_MARK_BELOW

.macro SAVE
	mov %rax, RAX(%rsp)
	lahf
	seto %al
	mov %rdx, RDX(%rsp)
	mov %rcx, RCX(%rsp)
	mov %rsi, RSI(%rsp)
	mov %rdi, RDI(%rsp)
	mov %eax, FLAGS(%rsp)
.endm

.macro RETURN
	mov FLAGS(%rsp), %eax
	add $0x7f, %al
	sahf
	mov RAX(%rsp), %rax
	mov RDX(%rsp), %rdx
	mov RCX(%rsp), %rcx
	mov RSI(%rsp), %rsi
	mov RDI(%rsp), %rdi
	ret
.endm

/* Loading only the top byte of a word that was just stored costs a tenth of a call. */
.macro FIND_SLOT
	movslq WORD(%rsp), %rsi
	sar $RT_LAP_SHIFT, %rsi
	lea (%rsp, %rsi, 8), %rsi
.endm

/* Points rcx at the thread, or jumps to `slow` if its hot path is closed. */
.macro FIND_THREAD slow
	mov %fs:0, %rdx
	imul $RT_THREAD_HASH_FACTOR, %rdx, %rcx
	shr $RT_THREAD_HASH_SHIFT, %rcx
	and $RT_THREAD_HASH_MASK, %ecx
	lea rt_threads(%rip), %rax
	add %rax, %rcx
	cmp %rdx, RT_THREAD_KEY(%rcx)
	jne \slow
	mov RT_THREAD_HEAD(%rcx), %rax
	cmp RT_THREAD_LIMIT(%rcx), %rax
	jae \slow
.endm

/* Writes a cell for the slot in rsi. The lap takes the place of the word's top byte. */
.macro RECORD
	mov WORD(%rsp), %edi
	shl $8, %edi
	rdtsc
	shl $32, %rdx
	or %rdx, %rax
	mov $RT_CELL_BYTES, %edx
	xadd %rdx, RT_THREAD_HEAD(%rcx)
	mov RT_THREAD_CELLS(%rcx), %rcx
	ror $RT_RING_SHIFT, %rdx
	mov %dl, %dil
	shr $64 - RT_RING_SHIFT, %rdx
	ror $8, %edi
	mov %rax, (%rcx, %rdx)
	mov %rsi, 6(%rcx, %rdx)
	mov %edi, 12(%rcx, %rdx)
.endm

.macro TO_C function
	lea \function(%rip), %rdx
	jmp call_c
.endm

.macro C_ENTRY name, function
\name:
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

/* Unwinders know a signal's frame by these very bytes. */
leave_trigger:
	mov $__NR_rt_sigreturn, %rax
	syscall

	.balign 64
enter:
	SAVE
	FIND_SLOT
	testl $RT_FUNCTION_MASK, WORD(%rsp)
	jz .Ljump
.Lenter:
	FIND_THREAD .Lenter_slowly
	mov rt_state + RT_STATE_RESTORER(%rip), %rax
	cmp %rax, (%rsi)
	je .Lenter_slowly
	mov %rsi, RT_THREAD_FLOOR(%rcx)
	RECORD
	RETURN
.Ljump:
	cmpl $0, rt_state + RT_STATE_FOLLOWS_HEAP(%rip)
	je .Lenter
.Lenter_slowly:
	TO_C rt_enter_slowly

	.balign 64
enter_judged:
	SAVE
	FIND_SLOT
	movslq PROBE(%rsp), %rcx
	add (%rsp), %rcx
	mov (%rsi), %rax
	sub (%rcx), %rax
	cmp 16(%rcx), %rax
	jae .Lenter_probed
	mov 8(%rcx), %rcx
	shr $1, %rax
	mov %rax, %rdx
	shr $6, %rdx
	mov (%rcx, %rdx, 8), %rdx
	bt %rax, %rdx
	jc .Lenter
	orl $RT_KIND_LOOSE, WORD(%rsp)
	jmp .Lenter

	.balign 64
exit:
	SAVE
	FIND_SLOT
	FIND_THREAD .Lexit_slowly
.Lexit:
	lea 8(%rsi), %rax
	mov %rax, RT_THREAD_FLOOR(%rcx)
	RECORD
	RETURN
.Lexit_slowly:
	TO_C rt_exit_slowly

/* Goes on to write the exit, unless no frame can be open at the slot. */
.macro EXIT_IF_OPEN
	mov RT_THREAD_FLOOR(%rcx), %rax
	sub %rsi, %rax
	dec %rax
	cmp $RT_NEAR_BYTES, %rax
	jae .Lexit
.endm

	.balign 64
exit_if_open:
	SAVE
	FIND_SLOT
	FIND_THREAD .Lexit_slowly
	EXIT_IF_OPEN
	RETURN

	.balign 64
exit_numbered:
	SAVE
	FIND_SLOT
	FIND_THREAD .Lexit_slowly
	testl $RT_EXIT_IF_OPEN, WORD(%rsp)
	jz .Lexit
	EXIT_IF_OPEN
	cmpw $0, RT_THREAD_SKIPS(%rcx)
	je .Lexit_slowly
	decw RT_THREAD_SKIPS(%rcx)
	RETURN

/* The most common value, one word that is sure to be wanted, needs no C. */
	.balign 64
exit_probed:
	SAVE
	mov WORD(%rsp), %eax
	and $RT_FUNCTION_MASK, %eax
	cmp $RT_EXIT_ONE_WORD, %eax
	jne .Lexit_probed
	FIND_SLOT
	FIND_THREAD .Lexit_probed
	mov $RT_CELL_BYTES, %edi
	xadd %rdi, RT_THREAD_HEAD(%rcx)
	ror $RT_RING_SHIFT, %rdi
	mov %edi, %eax
	shr $64 - RT_RING_SHIFT, %rdi
	add RT_THREAD_CELLS(%rcx), %rdi
	shl $RT_LAP_SHIFT, %eax
	or $RT_FIRST_DATA_TAG, %eax
	shl $32, %rax
	mov RAX(%rsp), %rdx
	mov %rdx, (%rdi)
	mov %rax, 8(%rdi)
	jmp .Lexit
.Lexit_probed:
	TO_C rt_probe_exit

enter_probed:
	SAVE
.Lenter_probed:
	TO_C rt_probe_entry

/* Go keeps the goroutine in r14. See go.c for the two checks. */
	.balign 64
go:
	SAVE
	FIND_SLOT
	FIND_THREAD .Lgo_slowly
	mov rt_state + RT_STATE_GO(%rip), %eax
	mov (%r14, %rax), %rax
	not %rax
	cmp %rax, RT_THREAD_FLOOR(%rcx)
	jne .Lgo_slowly
	and $RT_GO_WRITER_COUNT - 1, %eax
	lea rt_state + RT_STATE_GO + RT_GO_WRITERS(%rip), %rdx
	cmp %ecx, (%rdx, %rax, 4)
	jne .Lgo_slowly
	sub RT_GO_STACK_TOP(%r14), %rsi
	inc %rsi
	RECORD
	RETURN
.Lgo_slowly:
	TO_C rt_go_slowly

#define LANGUAGE(offset) rt_state + RT_STATE_LANGUAGE + offset(%rip)

/* Loads the word at an offset that struct rt_language has, from the object in rax. */
.macro LOAD_FIELD offset, to
	mov LANGUAGE(\offset), %edx
	mov (%rax, %rdx), \to
.endm

.macro RESTORE_THREE
	mov RAX(%rsp), %rax
	mov RDX(%rsp), %rdx
	mov RCX(%rsp), %rcx
.endm

/* Works out python_key() of the thread's frame. The flags are dead where a table leads. */
	.balign 64
language_quick:
	mov %rax, RAX(%rsp)
	mov %rdx, RDX(%rsp)
	mov %rcx, RCX(%rsp)
	mov LANGUAGE(0), %rax
	test %rax, %rax
	jz .Llanguage_slowly
	jns 1f
	add %fs:0, %rax
1:	mov (%rax), %rax
	LOAD_FIELD 8, %rax
	movslq LANGUAGE(12), %rdx
	test %rdx, %rdx
	js 2f
	mov (%rax, %rdx), %rax
2:	LOAD_FIELD 20, %rcx
	shl $16, %rcx
	LOAD_FIELD 16, %rax
	and $-8, %rax
	add %rax, %rcx
	LOAD_FIELD 24, %rdx
	shl $8, %rdx
	add %rdx, %rcx
	LOAD_FIELD 28, %edx
	shl $44, %rdx
	add %rdx, %rcx
	LOAD_FIELD 32, %rax
	LOAD_FIELD 36, %rax
	add %rax, %rcx
	movabs $0x9e3779b97f4a7c15, %rax
	imul %rax, %rcx
	mov %ecx, %eax
	shr $RT_ANSWER_SET_SHIFT, %eax
	and $RT_ANSWER_COUNT - 2, %eax
	and $~RT_ANSWER_MASK, %rcx
	lea rt_control + RT_CONTROL_ANSWERS(%rip), %rdx
	cmp %rcx, (%rdx, %rax, 8)
	je 3f
	cmp %rcx, 8(%rdx, %rax, 8)
	jne .Llanguage_slowly
3:	RESTORE_THREE
	ret
.Llanguage_slowly:
	RESTORE_THREE
	C_ENTRY language, rt_language_hook

language_throw:
	SAVE
	test %edx, %edx
	jnz 1f
	RETURN
1:	TO_C rt_language_hook

	C_ENTRY hook, rt_hook_run
	C_ENTRY start, rt_modules_changed
	C_ENTRY on_trigger, rt_on_trigger
	C_ENTRY write_span, rt_write_span

.Lback_from_c:
	movq $0, MARK(%rsp)
	RETURN

/* Calls the function in rdx with a struct rt_frame. The C code uses no vector or x87 register. */
call_c:
	mov %rbx, KEPT(%rsp)
	mov %rbp, KEPT + 8(%rsp)
	mov %r12, KEPT + 16(%rsp)
	mov %r13, KEPT + 24(%rsp)
	mov %r14, KEPT + 32(%rsp)
	mov %r15, KEPT + 40(%rsp)
	lea MARK(%rsp), %rax
	xor $RT_FRAME_MARK, %rax
	mov %rax, MARK(%rsp)
	lea MARK(%rsp), %rsp
marked:
	push %r8
	push %r9
	push %r10
	push %r11
	mov %rsp, %rdi
	mov %rsp, %rbx
	and $-16, %rsp
	call *%rdx
	mov %rbx, %rsp
	pop %r11
	pop %r10
	pop %r9
	pop %r8
	mov 8(%rsp), %rbx
	/* The mark stays within the red zone, and the search for it starts there. */
	lea -MARK(%rsp), %rsp
	jmp .Lback_from_c

	.section .note.GNU-stack, "", @progbits

/* Functions whose first bytes are awkward to move. Each is called as f(5). */
#include "case.h"

#define PACKED(name, body)                                                                         \
	".type " #name ", @function\n" #name ":\n" body "\n.size " #name ", . - " #name "\n"
#define FUNCTION(name, body) ".balign 32\n" PACKED(name, body)
/* Code with no padding in it, which puts all padding out of a short jump's reach. */
#define WALL(name) PACKED(name, ".rept 50\nadd $1, %rax\n.endr\nret")
/* The same, of instructions that cannot make room for an island either. */
#define FIXED_WALL(name)                                                                           \
	PACKED(name, "push %rbx; mov $1000, %ebx\n.rept 50\nadd (%rdi), %rax\n.endr\nud2")

long constant = 42;

/* clang-format off */
__asm__(".text\n"
	FUNCTION(helper, "lea 1000(%rdi), %rax; ret")
	FUNCTION(one_byte, "ret")
	FUNCTION(four_bytes, "mov %rdi, %rax; ret")
	FUNCTION(rip_relative, "mov constant(%rip), %rax; ret")
	FUNCTION(rip_with_immediate, "cmpq $42, constant(%rip); sete %al; movzbl %al, %eax; ret")
	FUNCTION(call_first, "push %rbx; call helper; pop %rbx; ret")
	FUNCTION(branch_first, "test %edi, %edi; jne 1f; xor %eax, %eax; ret; 1: mov $7, %eax; ret")
	FUNCTION(count_branch, "mov %edi, %ecx; jrcxz 1f; mov %ecx, %eax; ret; 1: xor %eax, %eax; ret")
	FUNCTION(with_endbr, "endbr64; mov %rdi, %rax; ret")
	FUNCTION(loop_into_first, "xor %eax, %eax; 1: add %edi, %eax; dec %edi; jne 1b; ret")
	FUNCTION(loop_to_entry, "dec %rdi; jne loop_to_entry; mov $9, %eax; ret")
	FUNCTION(table_into_first, "xor %eax, %eax; 1: inc %eax; dec %edi; sete %cl; movzbl %cl, %ecx\n"
		 "lea table(%rip), %rdx; movslq (%rdx, %rcx, 4), %rcx; add %rdx, %rcx; jmp *%rcx; 2: ret\n"
		 ".pushsection .rodata; .balign 4; table: .long 1b - table, 2b - table, 0; .popsection")
	FUNCTION(pointer_into_first, "xor %eax, %eax; 1: inc %eax; dec %edi; je 2f; mov pointer(%rip), %rcx; jmp *%rcx; 2: ret\n"
		 ".pushsection .data; .balign 8; pointer: .quad 1b; .popsection")
	WALL(wall_before)
	PACKED(crowded_short, "mov %edi, %eax; ret")
	PACKED(crowded_loop, "xor %eax, %eax; 1: add %edi, %eax; dec %edi; jne 1b; ret")
	PACKED(crowded_pad, ".cfi_startproc; .cfi_lsda 0x1b, pads; xor %eax, %eax; inc %eax; inc %eax; ret; .cfi_endproc\n"
	       ".pushsection .gcc_except_table, \"a\"; pads: .byte 0xff, 0xff, 1, 4, 0, 2, 2, 0; .popsection")
	PACKED(crowded_plain, ".cfi_startproc; xor %eax, %eax; inc %eax; inc %eax; ret; .cfi_endproc")
	WALL(wall_after)
	FIXED_WALL(fixed_before)
	PACKED(walled_short, "mov %edi, %eax; ret")
	PACKED(walled_loop, "xor %eax, %eax; 1: add %edi, %eax; dec %edi; jne 1b; ret")
	FIXED_WALL(fixed_after)
	FUNCTION(with_data, "nop; mov 1f(%rip), %rax; ret; 1: .fill 8, 1, 0xc3")
	FUNCTION(computed_jump, "push %rbx; xor %eax, %eax; lea 1f(%rip), %rcx; lea (%rcx, %rdi, 2), %rcx; pop %rbx; jmp *%rcx\n"
		 "1: .rept 7; inc %eax; .endr; ret")
	FUNCTION(flags_first, "sub $0x7fffffff, %edi; seto %al; setc %ah; sets %cl; add %cl, %al; movzwl %ax, %eax; ret")
	FUNCTION(red_zone_first, "mov %rdi, -24(%rsp); nop; mov -24(%rsp), %rax; ret"));
/* clang-format on */

#define CALL(name)                                                                                 \
	long name(long);                                                                           \
	printf(#name " %ld\n", name(5))
#define CALL_TRACED(name)                                                                          \
	CALL(name);                                                                                \
	EXPECT("main/" #name, 1)

int main(void)
{
	void one_byte(void);

	one_byte();
	EXPECT("main/one_byte", 1);
	CALL_TRACED(four_bytes);
	CALL_TRACED(rip_relative);
	CALL_TRACED(rip_with_immediate);
	CALL_TRACED(call_first);
	EXPECT("main/call_first/helper", 1);
	CALL_TRACED(branch_first);
	CALL_TRACED(count_branch);
	CALL_TRACED(with_endbr);
	CALL_TRACED(loop_into_first);
	CALL_TRACED(loop_to_entry);
	CALL_TRACED(table_into_first);
	CALL_TRACED(pointer_into_first);
	CALL_TRACED(crowded_short);
	CALL_TRACED(crowded_loop);
	CALL_TRACED(crowded_pad); /* an exception could land two bytes into it */
	CALL_TRACED(crowded_plain);
	CALL(walled_short);
	CALL(walled_loop);
	CALL_TRACED(with_data);
	CALL_TRACED(computed_jump);
	CALL_TRACED(flags_first);
	CALL_TRACED(red_zone_first);
	return 0;
}

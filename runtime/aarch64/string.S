/* Compilers call these even in freestanding code. They use no vector register. */
	.text
	.globl memset, memcpy
	.hidden memset, memcpy

memset:
	cbz x2, 1f
	sub x2, x2, 1
	strb w1, [x0, x2]
	b memset
1:	ret

memcpy:
	cbz x2, 1f
	sub x2, x2, 1
	ldrb w3, [x1, x2]
	strb w3, [x0, x2]
	b memcpy
1:	ret

	.section .note.GNU-stack, "", @progbits

#include "arch/idioms.h"

#include <sys/syscall.h>

#include "arch/insn.h"

enum {
	OPCODE_JUMP = 0xe9,
	OPCODE_ESCAPE = 0x0f
};

/* mov $rt_sigreturn, %rax; syscall */
static const uint8_t signal_return[SIGNAL_RETURN_BYTES] = { 0x48, 0xc7, 0xc0, SYS_rt_sigreturn,
							    0,	  0,	0,    0x0f,
							    0x05 };

const uint8_t *idiom_find_syscall(struct cursor code, const uint8_t *from)
{
	for (const uint8_t *five = from; (five = memchr(five, 0x05, (size_t)(code.end - five)));
	     five++)
		if (five > from && five[-1] == OPCODE_ESCAPE)
			return five - 1;
	return NULL;
}

const uint8_t *idiom_find_signal_return_constant(struct cursor code, const uint8_t *from)
{
	for (; (from = memmem(from, (size_t)(code.end - from), signal_return + 1, WORD_BYTES));
	     from++)
		if (from > code.at && (from[-1] & 0xf8) == 0xb8) /* movabs */
			return from;
	return NULL;
}

bool idiom_loads_number(struct cursor before, const uint32_t *numbers, size_t count)
{
	/* The end of syscall(3), which may be asked for any of them: mov 8(%rsp), %r9. */
	static const uint8_t generic[] = { 0x4c, 0x8b, 0x4c, 0x24, 0x08 };

	if (cursor_left(&before) >= 5 && memcmp(before.end - 5, generic, 5) == 0)
		return true;
	for (size_t back = 2; back <= cursor_left(&before); back++) {
		struct cursor bytes = cursor_over(before.end - back, back);
		const uint8_t opcode = cursor_byte(&bytes);

		/* mov $N, %al; mov $N, %eax; and the end of mov $N, %rax */
		if (opcode != 0xb0 && opcode != 0xb8 && opcode != 0xc0)
			continue;

		const uint64_t number = cursor_unsigned(&bytes, opcode == 0xb0 ? 1 : 4);

		for (size_t i = 0; i < count; i++)
			if (number == numbers[i])
				return true;
		if (opcode == 0xb8 && !bytes.failed && number < 1024)
			return false;
	}
	return false;
}

bool idiom_is_signal_return(struct cursor code)
{
	return cursor_left(&code) >= sizeof(signal_return) &&
	       memcmp(code.at, signal_return, sizeof(signal_return)) == 0;
}

bool idiom_starts_with_room(struct cursor code)
{
	static const uint8_t endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa }, xray_sled[] = { 0xeb, 0x09 };
	struct insn insn;

	if (cursor_left(&code) < sizeof(endbr64) + sizeof(xray_sled))
		return false;
	if (memcmp(code.at, endbr64, sizeof(endbr64)) == 0)
		cursor_take(&code, sizeof(endbr64));
	return memcmp(code.at, xray_sled, sizeof(xray_sled)) == 0 ||
	       (insn_decode(code, 0, &insn) && insn.kind == INSN_NOP);
}

void idiom_each_long_jump(struct cursor code, uint64_t address,
			  void (*visit)(void *context, uint64_t target), void *context)
{
	for (uint64_t at = address; cursor_left(&code) >= JUMP_BYTES; at++) {
		const uint8_t opcode = cursor_byte(&code);
		struct cursor offset = code;

		if (opcode == OPCODE_JUMP ||
		    (at != address && code.at[-2] == OPCODE_ESCAPE && opcode >> 4 == 8))
			visit(context,
			      at + JUMP_BYTES + (uint64_t)cursor_signed(&offset, sizeof(int32_t)));
	}
}

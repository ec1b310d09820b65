#include "symbol/linker_code.h"

#include <Zydis/Zydis.h>

enum {
	OPCODE_LOAD = 0x8b,
	OPCODE_LEA = 0x8d,
	OPCODE_CALL = 0xe8,
	OPCODE_JUMP = 0xe9,
	MODRM_PLACE = 0xc7,
	MODRM_RELATIVE = 0x05
};

static struct plt_code decode_stub(const struct elf_file *file, uint64_t start, uint64_t end,
				   uint64_t *pushes)
{
	struct cursor code = elf_file_at(file, start);
	ZydisDecodedInstruction instruction;
	struct plt_code stub = { 0 };
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	while (start + stub.size < end && cursor_left(&code) &&
	       ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code.at,
							  cursor_left(&code), &instruction))) {
		const bool uses_slot = instruction.raw.disp.size && instruction.raw.modrm.mod == 0;

		cursor_take(&code, instruction.length);
		stub.size += instruction.length;
		if (instruction.mnemonic == ZYDIS_MNEMONIC_PUSH) {
			++*pushes;
			stub.is_header |= uses_slot;
			if (instruction.raw.imm[0].size)
				stub.relocation = 1 + (uint32_t)instruction.raw.imm[0].value.u;
		}
		if (instruction.mnemonic != ZYDIS_MNEMONIC_JMP)
			continue;
		if (uses_slot)
			stub.slot = start + stub.size + (uint64_t)instruction.raw.disp.value;
		/* A push of a number right after the jump is the same stub's first call. */
		if (!uses_slot || !cursor_left(&code) || code.at[0] != 0x68)
			break;
	}
	return stub;
}

/* Stubs never start with padding, but more than 8 bytes of it may follow one. */
static bool is_padding(const struct elf_file *file, uint64_t address)
{
	struct cursor code = elf_file_at(file, address);
	const uint8_t first = cursor_byte(&code);

	return first != 0xff && first != 0xf3 && first != 0xf2 && first != 0x41 && first != 0x68;
}

struct plt_code plt_code_read(const struct elf_file *file, uint64_t start, uint64_t end)
{
	uint64_t pushes = 0;

	return is_padding(file, start) ? (struct plt_code){ 0 }
				       : decode_stub(file, start, end, &pushes);
}

uint64_t plt_stub_pushed_bytes(const struct elf_file *file, const struct symbol *stub,
			       uint64_t address)
{
	uint64_t all = 0, pushes = 0;
	const bool is_header =
		decode_stub(file, stub->address, stub->address + stub->size, &all).is_header;

	decode_stub(file, stub->address, address, &pushes);
	/* The header is entered with one word pushed, unless it pushes both, as mold's does. */
	return sizeof(uint64_t) * (pushes + (is_header && all == 1));
}

/* Any bytes that look like such an instruction count. */
void code_each_reference(struct cursor code, uint64_t start,
			 void (*visit)(void *context, struct code_reference reference),
			 void *context)
{
	for (size_t at = 1; at + sizeof(int32_t) <= cursor_left(&code); at++) {
		const uint8_t before = code.at[at - 1],
			      opcode = at > 1 && (before & MODRM_PLACE) == MODRM_RELATIVE
					       ? code.at[at - 2]
					       : 0;
		int32_t number;

		memcpy(&number, code.at + at, sizeof(number));

		const uint64_t target = start + at + sizeof(number) + (uint64_t)(int64_t)number;

		if (before == OPCODE_CALL || before == OPCODE_JUMP)
			visit(context, (struct code_reference){ REFERENCE_CALL, target });
		if (opcode == OPCODE_LEA || opcode == OPCODE_LOAD)
			visit(context,
			      (struct code_reference){ opcode == OPCODE_LEA ? REFERENCE_ADDRESS
									    : REFERENCE_LOAD,
						       target });
		else
			visit(context,
			      (struct code_reference){ REFERENCE_CONSTANT, (uint32_t)number });
	}
}

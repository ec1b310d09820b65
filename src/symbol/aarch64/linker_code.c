#include "symbol/linker_code.h"

#include "symbol/aarch64/encodings.h"

enum {
	PUSHED_PAIR_BYTES = 16
};

/* The pages that `adrp` has put in registers. */
struct pages {
	uint64_t of[32];
};

/* Returns whether the instruction completes a reference. */
static bool read_reference(struct pages *pages, uint32_t insn, uint64_t at,
			   struct code_reference *reference)
{
	const uint64_t page = pages->of[A64_BASE(insn)], low = a64_bits(insn, 10, 12),
		       distance = (uint64_t)a64_signed(insn, 5, 19) << 2 | a64_bits(insn, 29, 2);

	*reference = (struct code_reference){ REFERENCE_ADDRESS };
	if (A64_IS(insn, ADRP))
		pages->of[A64_TARGET(insn)] = (at >> 12 << 12) + (distance << 12);
	else if (A64_IS(insn, ADR))
		reference->target = at + distance;
	else if (A64_IS(insn, ADD_SMALL) && page)
		reference->target = page + low;
	else if (A64_IS(insn, LOAD_WORD) && page)
		*reference = (struct code_reference){ REFERENCE_LOAD, page + low * WORD_BYTES };
	else if (A64_IS(insn, CALL) || A64_IS(insn, JUMP))
		*reference = (struct code_reference){ REFERENCE_CALL,
						      at + (uint64_t)a64_signed(insn, 0, 26) * 4 };
	return reference->target;
}

void code_each_reference(struct cursor code, uint64_t start,
			 void (*visit)(void *context, struct code_reference reference),
			 void *context)
{
	struct code_reference reference;
	struct pages pages = { 0 };

	for (uint64_t at = start; cursor_left(&code) >= sizeof(code_unit); at += sizeof(code_unit))
		if (read_reference(&pages, (uint32_t)cursor_unsigned(&code, sizeof(code_unit)), at,
				   &reference))
			visit(context, reference);
}

struct plt_code plt_code_read(const struct elf_file *file, uint64_t start, uint64_t end)
{
	struct cursor code = elf_file_at(file, start);
	struct code_reference reference;
	struct plt_code stub = { 0 };
	struct pages pages = { 0 };

	while (start + stub.size < end && cursor_left(&code) >= sizeof(code_unit)) {
		const uint32_t insn = (uint32_t)cursor_unsigned(&code, sizeof(code_unit));

		if (!stub.size && (A64_IS(insn, NOP) || UNIT_IS_BREAKPOINT(insn) || !insn))
			break;
		if (read_reference(&pages, insn, start + stub.size, &reference) &&
		    reference.kind == REFERENCE_LOAD)
			stub.slot = reference.target;
		stub.size += sizeof(insn);
		stub.is_header |= A64_IS(insn, PUSH_PAIR);
		if (A64_IS(insn, JUMP_REGISTER))
			break;
	}
	return stub;
}

uint64_t plt_stub_pushed_bytes(const struct elf_file *file, const struct symbol *stub,
			       uint64_t address)
{
	return plt_code_read(file, stub->address, address).is_header ? PUSHED_PAIR_BYTES : 0;
}

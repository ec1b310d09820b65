#include "symbol/machine_frames.h"

#include <sys/prctl.h>

#include "runtime/abi.h"
#include "symbol/aarch64/epilogues.h"

enum {
	ADDRESS_BITS = 48,
	CFI_VECTOR_GRANULES = 46 /* the words in one of SVE's registers */
};

/* The instruction knows this kernel's width. The mask is for a recording from another machine. */
uint64_t frame_plain_address(uint64_t address)
{
	register uint64_t link __asm__("x30") = address;

	__asm__("hint 7 /* xpaclri */" : "+r"(link));
	return link >> 55 & 1 ? link : link & ((UINT64_C(1) << ADDRESS_BITS) - 1);
}

/* A program has the length that weft has, unless it asks for another. */
bool frame_constant_register(uint64_t number, uint64_t *value)
{
	const int length = number == CFI_VECTOR_GRANULES ? prctl(PR_SVE_GET_VL) : -1;

	*value = (uint64_t)(length & PR_SVE_VL_LEN_MASK) / WORD_BYTES;
	return length >= 0;
}

bool frame_leave_signal(const struct unwind_memory *memory, struct unwind_registers *registers)
{
	const uint64_t x0 = registers->values[CFI_STACK_POINTER] + RT_SIGNAL_FRAME_X0;

	for (size_t i = 0; i < CFI_REGISTERS; i++)
		if (!memory->read(memory->context, x0 + i * WORD_BYTES, &registers->values[i]))
			return false;
	return true;
}

bool frame_leave_entry(const struct unwind_memory *memory, uint64_t pushed_bytes,
		       struct unwind_registers *registers)
{
	(void)memory;
	registers->values[CFI_STACK_POINTER] += pushed_bytes;
	registers->values[CFI_RETURN_ADDRESS] =
		frame_plain_address(registers->values[CFI_LINK_REGISTER]);
	return true;
}

/* A frame record may lie anywhere in its frame, so the callee's gave only a lower bound. */
void frame_find_stack_pointer(const struct cfi_row *row, struct unwind_registers *registers)
{
	const int64_t record = row->registers[CFI_FRAME_POINTER].offset;
	uint64_t *values = registers->values;

	if (row->cfa_register == CFI_STACK_POINTER &&
	    row->registers[CFI_FRAME_POINTER].rule == CFI_SAVED &&
	    row->registers[CFI_LINK_REGISTER].offset == record + WORD_BYTES)
		values[CFI_STACK_POINTER] =
			MAX(values[CFI_STACK_POINTER],
			    values[CFI_FRAME_POINTER] - (uint64_t)(record + row->cfa_offset));
}

bool frame_row_from_code(const struct elf_file *file, const struct fde *fde, uint64_t address,
			 struct cfi_row *row)
{
	return (!fde || (fde->return_column == CFI_LINK_REGISTER && !fde_holds_everywhere(fde))) &&
	       epilogue_find_row(file, fde, address, false, row);
}

uint64_t frame_unchained_return(const struct cfi_row *row, const struct unwind_registers *registers)
{
	return row->registers[CFI_LINK_REGISTER].rule == CFI_SAME
		       ? frame_plain_address(registers->values[CFI_LINK_REGISTER])
		       : 0;
}

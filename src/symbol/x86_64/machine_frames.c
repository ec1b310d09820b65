#include "symbol/machine_frames.h"

enum {
	CONTEXT_REGISTERS_WORD = 5 /* in a ucontext_t */
};

uint64_t frame_plain_address(uint64_t address)
{
	return address;
}

bool frame_constant_register(uint64_t number, uint64_t *value)
{
	(void)number;
	*value = 0;
	return false;
}

bool frame_leave_signal(const struct unwind_memory *memory, struct unwind_registers *registers)
{
	static const uint64_t words[CFI_REGISTERS] = { 13, 12, 14, 11, 9, 8, 10, 15, 0,
						       1,  2,  3,  4,  5, 6, 7,	 16 };
	const uint64_t context = registers->values[CFI_STACK_POINTER];

	for (size_t i = 0; i < CFI_REGISTERS; i++)
		if (!memory->read(memory->context,
				  context + (CONTEXT_REGISTERS_WORD + words[i]) * WORD_BYTES,
				  &registers->values[i]))
			return false;
	return true;
}

bool frame_leave_entry(const struct unwind_memory *memory, uint64_t pushed_bytes,
		       struct unwind_registers *registers)
{
	const uint64_t slot = registers->values[CFI_STACK_POINTER] + pushed_bytes;

	registers->values[CFI_STACK_POINTER] = slot + sizeof(slot);
	return memory->read(memory->context, slot, &registers->values[CFI_RETURN_ADDRESS]);
}

/* The saved frame pointer lies at the top of a frame, so the stack pointer is right already. */
void frame_find_stack_pointer(const struct cfi_row *row, struct unwind_registers *registers)
{
	(void)row;
	(void)registers;
}

/* Compilers for this processor describe every instruction. */
bool frame_row_from_code(const struct elf_file *file, const struct fde *fde, uint64_t address,
			 struct cfi_row *row)
{
	(void)file;
	(void)fde;
	(void)address;
	(void)row;
	return false;
}

/* It would be on the stack, which such a sample does not hold. */
uint64_t frame_unchained_return(const struct cfi_row *row, const struct unwind_registers *registers)
{
	(void)row;
	(void)registers;
	return 0;
}

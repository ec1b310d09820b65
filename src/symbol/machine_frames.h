/* What unwinding needs to know of the processor, beyond what the tables say. */
#pragma once

#include "arch/registers.h"
#include "symbol/eh_frame.h"

struct unwind_memory {
	bool (*read)(const void *context, uint64_t address, uint64_t *word);
	const void *context;
};

/* Takes off the signature that pointer authentication puts on a return address. */
uint64_t frame_plain_address(uint64_t address);

/* The value of a register that an expression may name, but that no sample holds. */
bool frame_constant_register(uint64_t number, uint64_t *value);

/* At the code that returns from a signal's handler, gives the registers that were interrupted. */
bool frame_leave_signal(const struct unwind_memory *memory, struct unwind_registers *registers);

/* At a function's first instruction, or `pushed_bytes` later, gives the caller's registers. */
bool frame_leave_entry(const struct unwind_memory *memory, uint64_t pushed_bytes,
		       struct unwind_registers *registers);

/* Corrects the stack pointer of a function that was reached by its callee's frame pointer. */
void frame_find_stack_pointer(const struct cfi_row *row, struct unwind_registers *registers);

/*
 * Reads the row from the code of a function that was interrupted, where it has no table or one that
 * holds only at calls. `fde` may be NULL.
 */
bool frame_row_from_code(const struct elf_file *file, const struct fde *fde, uint64_t address,
			 struct cfi_row *row);

/* The return address that a chain of frame pointers leaves out after such a function; or 0. */
uint64_t frame_unchained_return(const struct cfi_row *row,
				const struct unwind_registers *registers);

/* One step of unwinding a stack by .eh_frame or .debug_frame. */
#pragma once

#include "symbol/eh_frame.h"

/* In DWARF's order, with the instruction pointer as CFI_RETURN_ADDRESS. */
struct unwind_registers {
	uint64_t values[CFI_REGISTERS];
};

struct unwind_memory {
	bool (*read)(const void *context, uint64_t address, uint64_t *word);
	const void *context;
};

/* From the first 20 words of a struct user_regs_struct. */
struct unwind_registers unwind_registers_of(const void *user_registers);

/* Whether the table says that the frame has no caller, as that of _start does. */
bool unwind_is_outermost(const struct fde *fde, uint64_t address);

/*
 * Replaces the registers with the caller's. `address` is the file's own. Returns false at the
 * outermost frame, and where the tables or the memory give out.
 */
bool unwind_step(const struct fde *fde, uint64_t address, const struct unwind_memory *memory,
		 struct unwind_registers *registers);

/* One step of unwinding a stack by .eh_frame or .debug_frame. */
#pragma once

#include "symbol/machine_frames.h"

/* Whether the table says that the frame has no caller, as that of _start does. */
bool unwind_is_outermost(const struct fde *fde, uint64_t address);

/*
 * Replaces the registers with the caller's. `address` is the file's own. Returns false at the
 * outermost frame, and where the tables or the memory give out.
 */
bool unwind_step(const struct fde *fde, uint64_t address, const struct unwind_memory *memory,
		 struct unwind_registers *registers);
/* To be tried first for a function that was interrupted. `fde` may be NULL. */
bool unwind_step_by_code(const struct elf_file *file, const struct fde *fde, uint64_t address,
			 const struct unwind_memory *memory, struct unwind_registers *registers);

/* Finds a frame's layout by following its code to a return. Addresses are the file's. */
#pragma once

#include "symbol/eh_frame.h"

/* The row has rules only for x29 and x30. `fde` bounds the search, and may be NULL. */
bool epilogue_find_row(const struct elf_file *file, const struct fde *fde, uint64_t address,
		       bool is_return, struct cfi_row *row);

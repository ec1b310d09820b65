/* Reads the layout of the runtime's structures from the types that each Go program carries. */
#pragma once

#include "language/go/layout.h"
#include "symbol/go_table.h"

/* Fills in the offsets and the reasons. Returns false if any is missing. */
bool go_types_read(const struct go_table *table, const struct elf_file *file,
		   struct go_layout *layout);

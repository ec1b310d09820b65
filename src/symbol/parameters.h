/* Where a function's arguments are at its first instruction, and its result when it returns. */
#pragma once

#include "symbol/value_types.h"

void parameters_read(Dwarf_Die *function, uint64_t entry, const char *symbol,
		     const struct type_store *store, struct signature *signature);

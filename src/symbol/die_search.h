/* Finds what is declared outside functions, in any unit of a module. */
#pragma once

#include "symbol/debug_info.h"

/* Replaces a struct that is only declared by its definition. Returns false if there is none. */
bool die_search_definition(struct debug_info *info, Dwarf_Die *type);
/* The type of the variable that starts at an address. `info` may be NULL. */
bool die_search_variable(struct debug_info *info, uint64_t address, Dwarf_Die *type);

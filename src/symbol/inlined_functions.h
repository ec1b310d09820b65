/* The functions that a compiler has copied into their callers. */
#pragma once

#include "symbol/debug_info.h"

/*
 * Visits their names until `visit` returns true, and returns whether it did. A name is the symbol
 * if DWARF gives one, and otherwise has no namespace or class.
 */
bool inlined_functions_any(struct debug_info *info, bool (*visit)(void *context, const char *name),
			   void *context);

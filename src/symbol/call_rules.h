/* How far a function can be trusted to follow a calling convention, by its compiler and its marks.
 */
#pragma once

#include "symbol/conventions.h"

struct call_rules {
	enum convention convention;
	bool follows_none;	 /* it was specialised, or its language or convention is another */
	bool may_be_microsoft;	 /* gcc does not mark ms_abi, so the locations must tell */
	bool may_be_rewritten;	 /* LLVM may have split or dropped parameters, and left no mark */
	bool may_lack_result;	 /* it may have dropped a result that no caller uses */
	bool has_own_aggregates; /* scalars are passed as in C, but structs perhaps not */
	bool has_exact_entry;	 /* a register that DWARF gives has the value that was passed */
	bool has_stale_entry;	 /* it is only where the variable lives later */
	bool promotes_floats;	 /* it has no prototype */
};

/* The symbol may be NULL. */
struct call_rules call_rules_of(Dwarf_Die *function, const char *symbol, bool lacks_locations);

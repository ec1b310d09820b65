/* What a DWARF type means for a value: how it is shown, and how a call passes it. */
#pragma once

#include "base/map.h"
#include "event/call_value.h"
#include "symbol/die.h"

/* What a signature points to: the names of types and of enums' values. All zeroes is empty. */
struct type_names {
	ARRAY(void *) allocations;
};

struct type_store {
	struct type_names *names;
	struct map *enums; /* struct constant_set by DIE */
};

struct passing {
	enum {
		PASS_REGISTERS,
		PASS_MEMORY,
		PASS_LONG_DOUBLE,
		PASS_REFERENCE
	} way;
	unsigned integers, vectors; /* registers */
	uint64_t size, alignment;
	bool is_aggregate;     /* or a complex number */
	uint64_t member_bytes; /* if each member has a vector register of its own; or 0 */
};

/* All of a spec but its place. */
struct value_spec value_type_spec(Dwarf_Die *type, const struct type_store *store);
struct passing value_type_passing(Dwarf_Die *type);
/* A destructor, or a constructor that copies or moves, which the programmer wrote. */
bool method_is_nontrivial(Dwarf_Die *owner, Dwarf_Die *method);

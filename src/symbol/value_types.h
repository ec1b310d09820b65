/* What a DWARF type means for a value: how it is shown, and how a call passes it. */
#pragma once

#include <elfutils/libdw.h>

#include "base/map.h"
#include "symbol/debug_info.h"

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
	bool is_aggregate; /* or a complex number */
};

/* The DIE's type, under any typedef or qualifier. Returns false for void. */
bool value_type_of(Dwarf_Die *die, Dwarf_Die *type);
/* All of a spec but its place. */
struct value_spec value_type_spec(Dwarf_Die *type, const struct type_store *store);
struct passing value_type_passing(Dwarf_Die *type);
/* Returns 0 if the DIE has no such number. */
uint64_t die_number(Dwarf_Die *die, unsigned name);
const char *die_name(Dwarf_Die *die); /* or "" */
uint64_t die_size(Dwarf_Die *type);
bool tag_is_aggregate(int tag);

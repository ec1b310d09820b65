/* Where a function's arguments are at its first instruction, and its result when it returns. */
#pragma once

#include "symbol/value_types.h"

/* One that has an argN, with where it is even if it is a struct. */
struct found_parameter {
	Dwarf_Die type;
	struct passing passing;
	enum value_place place; /* PLACE_NOWHERE if that is not known */
	uint16_t at;
	bool is_indirect; /* the place has its address */
	bool is_whole;	  /* its other words follow, as the calling convention has them */
};

/* Counts from 1, and skips floating-point ones. Returns false if there are too few. */
bool parameters_find(Dwarf_Die *function, uint64_t entry, const char *symbol,
		     const struct type_store *store, unsigned number,
		     struct found_parameter *found);
void parameters_read(Dwarf_Die *function, uint64_t entry, const char *symbol,
		     const struct type_store *store, struct signature *signature);

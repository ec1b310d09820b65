/* What DWARF says of where a parameter is, at its function's first instruction. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

#include "event/call_value.h"

struct entry_location {
	enum {
		LOCATION_NONE,	   /* it has none anywhere: it is unused, or was dropped */
		LOCATION_LATER,	   /* it has one only further on */
		LOCATION_OTHER,	   /* such as a local copy, which says nothing of how it came */
		LOCATION_CONSTANT, /* every caller passes the same */
		LOCATION_REGISTER, /* it, or its first word */
		LOCATION_POINTED,  /* a register has its address */
		LOCATION_SLOT, /* it or its address is above the return address, perhaps only later
				*/
	} kind;
	enum value_place place; /* with `at`, as in struct value_spec */
	uint16_t at;
	bool is_pair; /* its two words are in this register and the next */
	int64_t constant;
};

struct entry_location entry_location_of(Dwarf_Die *function, Dwarf_Die *parameter, uint64_t entry);

/* The attributes of a DIE, which is one entry of DWARF's debug information. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

/* The DIE's type, under any typedef or qualifier. Returns false for void. */
bool value_type_of(Dwarf_Die *die, Dwarf_Die *type);
/* Returns 0 if the DIE has no such number. */
uint64_t die_number(Dwarf_Die *die, unsigned name);
const char *die_name(Dwarf_Die *die); /* or "" */
uint64_t die_size(Dwarf_Die *type);
bool tag_is_aggregate(int tag);

/* Declares `child` as each child of the parent in turn. */
#define DIE_EACH_CHILD(child, parent)                                                              \
	for (Dwarf_Die child, *at_##child = dwarf_child(parent, &(child)) ? NULL : &(child);       \
	     at_##child; at_##child = dwarf_siblingof(&(child), &(child)) ? NULL : &(child))

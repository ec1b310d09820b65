/* A module's functions as DWARF describes them. */
#pragma once

#include <elfutils/libdw.h>

#include "event/call_value.h"
#include "symbol/elf_file.h"

struct debug_info;

/* What a signature points to: the names of types and of enums' values. All zeroes is empty. */
struct type_names {
	ARRAY(void *) allocations;
};

/*
 * Also looks for a separate file, as debug_file_find() does, and in `directory` if given. Returns
 * NULL if there is no DWARF. The file must stay open.
 */
struct debug_info *debug_info_open(const struct elf_file *file, const char *path, const char *root,
				   const char *directory);
void debug_info_close(struct debug_info *info);

/* Visits the DIE of each compile unit. For a split unit, that is the DIE in its .dwo or .dwp. */
void debug_info_each_unit(struct debug_info *info, void (*visit)(void *context, Dwarf_Die *unit),
			  void *context);

/* The file, relative to where it was compiled if it lies there, or NULL. `info` may be NULL. */
const char *debug_info_location(struct debug_info *info, uint64_t address, uint32_t *line);
/* Fills in an empty signature for the function that starts at an address, if it is described. */
bool debug_info_signature(struct debug_info *info, uint64_t address, const char *symbol,
			  struct type_names *names, struct signature *signature);
/* The functions that are inlined at an address, outermost first. The names last as long as `info`.
 */
size_t debug_info_inlined(struct debug_info *info, uint64_t address, const char **names,
			  size_t limit);
void type_names_free(struct type_names *names);

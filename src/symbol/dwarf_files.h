/*
 * Gathers the files that hold one module's DWARF: the module or its debug file, the file that dwz
 * moved shared parts to, and the .dwo or .dwp files of split units.
 */
#pragma once

#include <elfutils/libdw.h>

#include "symbol/elf_file.h"

struct dwarf_files;

/* See debug_info_open(). */
struct dwarf_files *dwarf_files_open(const struct elf_file *file, const char *path,
				     const char *root, const char *directory);
void dwarf_files_close(struct dwarf_files *files);

Dwarf *dwarf_files_handle(const struct dwarf_files *files);
/* The DIE that has a unit's functions: that of its split unit, if it has one that can be found. */
Dwarf_Die dwarf_files_whole_unit(struct dwarf_files *files, Dwarf_Die *unit);

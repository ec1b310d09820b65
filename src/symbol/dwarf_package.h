/* A .dwp file, which holds all the split units of a program. */
#pragma once

#include "symbol/dwarf_image.h"

struct dwarf_package;

/* Takes the file. Returns NULL if it is NULL, or is no package. */
struct dwarf_package *dwarf_package_open(struct elf_file *file);
void dwarf_package_close(struct dwarf_package *package);

/* Adds the sections that the unit's .dwo file had. Returns false if the package lacks the unit. */
bool dwarf_package_extract(const struct dwarf_package *package, uint64_t unit_id,
			   struct dwarf_image *image);

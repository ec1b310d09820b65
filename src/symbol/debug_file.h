/* Finds the symbols that were stripped from a file and kept elsewhere. */
#pragma once

#include "symbol/elf_file.h"

/*
 * Looks by build id, by debug link and in .gnu_debugdata. `root` is the root directory of the
 * process that uses the file. Returns NULL if there are none, or if the file has
 * the wanted section itself.
 */
struct elf_file *debug_file_find(const struct elf_file *file, const char *path, const char *root,
				 const char *section);

/* Looks in a directory that the user named, for a file with the module's name and build id. */
struct elf_file *debug_file_find_in(const char *directory, const char *path, const char *build_id);

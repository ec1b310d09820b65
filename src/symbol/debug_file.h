/* Finds the symbols that were stripped from a file and kept elsewhere. */
#pragma once

#include "symbol/elf_file.h"

/*
 * Looks by build id, by debug link, on a debuginfod server and in .gnu_debugdata. `root` is the
 * root directory of the process that uses the file. Returns NULL if no file has the wanted section,
 * or if the file has it itself.
 */
struct elf_file *debug_file_find(const struct elf_file *file, const char *path, const char *root,
				 const char *section);

/* Looks in a directory that the user named, for a file with the module's name and build id. */
struct elf_file *debug_file_find_in(const char *directory, const char *path, const char *build_id);

/* Both of those, for DWARF. `directory` may be NULL, here and below. */
struct elf_file *debug_file_find_dwarf(const struct elf_file *file, const char *path,
				       const char *root, const char *directory);
/* The file to which dwz moved the DWARF that this one shares with others; or NULL. */
struct elf_file *debug_file_find_shared(const struct elf_file *file, const char *root,
					const char *directory);

/* Takes the path. Returns the file only if it has the build id, unless that is empty. */
struct elf_file *debug_file_open(char *path, const char *build_id);
/* The same for a name that is absolute, or relative to the directory of the file `near`. */
struct elf_file *debug_file_open_near(const char *root, const char *near, const char *name,
				      const char *build_id);

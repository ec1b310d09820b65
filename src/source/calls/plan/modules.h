/* Reads and plans the file behind a process's mapping, the first time that a recording meets it. */
#pragma once

#include <sys/stat.h>

#include "source/calls/plan/library.h"

/* The same for one version of one file. */
uint64_t modules_file_key(const struct stat *file, bool is_executable);
/* Returns NULL if the mapping is not an ELF file that can be read. */
struct known_module *modules_find(struct library *library, pid_t pid,
				  const struct mapping *mapping);

/* Where the module's addresses start, if this mapping is the one that holds its code. */
bool modules_bias(const struct known_module *module, const struct mapping *mapping, uint64_t *bias);

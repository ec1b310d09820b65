/* Every name that a module's functions have, from wherever it is kept. */
#pragma once

#include "symbol/eh_frame.h"
#include "symbol/symbol_table.h"

struct module_place {
	const char *path;
	const char *root;      /* of the process that uses it; or empty */
	const char *directory; /* of symbols, that the user named; or NULL */
};

/* Fills in an empty table. Without `fdes`, it reads the file's own. */
void module_symbols_read(struct symbol_table *table, const struct elf_file *file,
			 const struct fde_table *fdes, struct module_place place);

/* Says where in a module's source a call was made, for the callsite trigger. */
#pragma once

#include "symbol/symbol_table.h"

struct call_sites;

/* Takes the file. Its DWARF is read when it is first needed. */
struct call_sites *call_sites_create(struct elf_file *file, const char *path, const char *root,
				     const char *symbol_directory);
/* "FILE:LINE", or else "FUNCTION+0xOFFSET" or "MODULE+0xADDRESS". It lasts as long as `sites`. */
const char *call_sites_name(struct call_sites *sites, const struct symbol_table *symbols,
			    uint64_t return_address);
void call_sites_destroy(struct call_sites *sites);

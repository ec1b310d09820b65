#include "symbol/module_symbols.h"

#include "symbol/debug_file.h"
#include "symbol/indirect_functions.h"

void module_symbols_read(struct symbol_table *table, const struct elf_file *file,
			 const struct fde_table *fdes, struct module_place place)
{
	struct elf_file *debug = debug_file_find(file, place.path, place.root, ".symtab");
	struct fde_table own = { 0 };

	if (!fdes) {
		fde_table_read(&own, file);
		fdes = &own;
	}
	symbol_table_add_elf(table, file);
	indirect_functions_add(table, file, file, fdes);
	if (debug) {
		symbol_table_add_elf(table, debug);
		indirect_functions_add(table, file, debug, fdes);
	}
	if (place.directory)
		symbol_table_add_directory(table, place.directory, place.path,
					   elf_file_build_id(file));
	symbol_table_sort(table);
	elf_file_close(debug);
	free(own.fdes.items);
}

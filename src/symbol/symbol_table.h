/* The named functions of a module, by address, with the best name for each, and its other names. */
#pragma once

#include "symbol/elf_file.h"

struct symbol {
	uint64_t address, size;
	char *name;
	int rank;
	char *aliases; /* as in struct function, once the table is sorted */
};

enum {
	/* Add this to the rank of a name that only a resolver gives to the code. */
	RANK_OF_CHOICE = -3
};

struct symbol_table {
	ARRAY(struct symbol) symbols;
};

/* Add to the table, then call symbol_table_sort(). */
void symbol_table_add_elf(struct symbol_table *table, const struct elf_file *file);
void symbol_table_add_one(struct symbol_table *table, const struct elf_symbol *symbol);
void symbol_table_add_variables(struct symbol_table *table, const struct elf_file *file);

/*
 * Adds what a directory holds for a module: an ELF file with symbols, or NAME.sym in the layout of
 * nm or uftrace. Returns whether it found one.
 */
bool symbol_table_add_directory(struct symbol_table *table, const char *directory, const char *path,
				const char *build_id);

/* The kernel's functions, from a file in the layout of /proc/kallsyms. */
void symbol_table_add_kernel(struct symbol_table *table, const char *path);
void symbol_table_sort(struct symbol_table *table);

/* The function that starts exactly here, or NULL. */
const struct symbol *symbol_table_at(const struct symbol_table *table, uint64_t address);
/* The last that starts here or before, or NULL. */
const struct symbol *symbol_table_before(const struct symbol_table *table, uint64_t address);
void symbol_table_free(struct symbol_table *table);

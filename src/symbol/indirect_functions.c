/*
 * The choice differs by process, and a resolver is the program's code, so weft does not run it. It
 * reads which functions the resolver takes the address of. Only the chosen one will be called.
 */
#include "symbol/indirect_functions.h"

#include "base/map.h"
#include "symbol/linker_code.h"

enum {
	HELPER_DEPTH = 2,
	RESOLVER_LIMIT_BYTES = 4096
};

struct search {
	struct symbol_table *table;
	const struct elf_file *file;
	const struct fde_table *fdes;
	struct map definitions; /* by slot of the GOT */
	bool has_definitions;
	unsigned depth; /* of calls from the resolver */
	const struct elf_symbol *resolver;
};

static const struct fde *function_at(const struct search *search, uint64_t address)
{
	const struct fde *fde = fde_table_find(search->fdes, address);

	return fde && fde->start == address ? fde : NULL;
}

static void note_definition(void *definitions, const struct elf_import *import)
{
	if (import->definition)
		map_put(definitions, import->slot, (void *)(uintptr_t)import->definition);
}

static void add_choice(struct search *search, uint64_t address)
{
	const struct fde *fde = function_at(search, address);

	if (fde && address != search->resolver->address)
		symbol_table_add_one(
			search->table,
			&(struct elf_symbol){ search->resolver->name, address, fde->size,
					      .rank = RANK_OF_CHOICE + search->resolver->rank });
}

static void note_reference(void *context, struct code_reference reference);

static void read_resolver(struct search *search, uint64_t start, uint64_t size)
{
	struct cursor code = elf_file_at(search->file, start);

	size = MIN(MIN(size, cursor_left(&code)), RESOLVER_LIMIT_BYTES);
	code_each_reference(cursor_take(&code, size), start, note_reference, search);
}

/* A reference counts only if it leads to the start of a function. */
static void note_reference(void *context, struct code_reference reference)
{
	struct search *search = context;

	if (reference.kind == REFERENCE_CALL) {
		const struct fde *helper = function_at(search, reference.target);

		if (++search->depth <= HELPER_DEPTH && helper)
			read_resolver(search, helper->start, helper->size);
		search->depth--;
	} else if (reference.kind == REFERENCE_LOAD) {
		add_choice(search, (uintptr_t)map_get(&search->definitions, reference.target));
	} else if (reference.kind == REFERENCE_ADDRESS ||
		   elf_file_layout(search->file)->loaded.start) {
		add_choice(search, reference.target);
	}
}

static void note_symbol(void *context, const struct elf_symbol *symbol)
{
	static const char *const in_vdso[] = { VDSO_PREFIX "gettimeofday", VDSO_PREFIX "time" };
	struct search *search = context;

	if (!symbol->is_indirect || !symbol->is_defined)
		return;
	if (!search->has_definitions)
		elf_file_each_import(search->file, note_definition, &search->definitions);
	search->has_definitions = true;
	search->resolver = symbol;
	read_resolver(search, symbol->address, symbol->size);
	/* glibc's resolvers for these prefer the vDSO. */
	for (size_t i = 0; i < COUNT_OF(in_vdso); i++) {
		if (strcmp(symbol->name, in_vdso[i] + strlen(VDSO_PREFIX)) != 0)
			continue;
		search->resolver = &(struct elf_symbol){ in_vdso[i], symbol->address };
		read_resolver(search, symbol->address, symbol->size);
	}
}

void indirect_functions_add(struct symbol_table *table, const struct elf_file *file,
			    const struct elf_file *named, const struct fde_table *fdes)
{
	struct search search = { table, file, fdes };

	elf_file_each_symbol(named, note_symbol, &search);
	map_free(&search.definitions, NULL);
}

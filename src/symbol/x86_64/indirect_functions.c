/*
 * The choice differs by process, and a resolver is the program's code, so weft does not run it. It
 * reads which functions the resolver takes the address of. Only the chosen one will be called.
 */
#include "symbol/indirect_functions.h"

#include "base/map.h"
#include "base/text.h"

enum {
	HELPER_DEPTH = 2,
	RESOLVER_LIMIT_BYTES = 4096,
	OPCODE_LOAD = 0x8b,
	OPCODE_LEA = 0x8d,
	OPCODE_CALL = 0xe8,
	OPCODE_JUMP = 0xe9,
	MODRM_PLACE = 0xc7,
	MODRM_RELATIVE = 0x05
};

struct search {
	struct symbol_table *table;
	const struct elf_file *file;
	const struct fde_table *fdes;
	struct map definitions; /* by slot of the GOT */
	bool has_definitions;
	const struct elf_symbol *resolver;
	const char *vdso_name; /* that it looks up; or NULL */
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
	struct cursor bytes = elf_file_at(search->file, address);
	const char *text = fde ? "" : cursor_terminated(&bytes);

	if (text_starts_with(text, VDSO_PREFIX))
		search->vdso_name = text;
	if (fde && address != search->resolver->address)
		symbol_table_add_one(
			search->table,
			&(struct elf_symbol){ search->resolver->name, address, fde->size,
					      .rank = RANK_OF_CHOICE + search->resolver->rank });
}

/* Any bytes that look like such an instruction count, if they lead to the start of a function. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void read_resolver(struct search *search, uint64_t start, uint64_t size, unsigned depth)
{
	const bool is_fixed = elf_file_layout(search->file)->loaded.start != 0;
	const struct cursor code = elf_file_at(search->file, start);

	size = MIN(MIN(size, cursor_left(&code)), RESOLVER_LIMIT_BYTES);
	for (size_t at = 1; at + sizeof(int32_t) <= size; at++) {
		const uint8_t before = code.at[at - 1],
			      opcode = at > 1 && (before & MODRM_PLACE) == MODRM_RELATIVE
					       ? code.at[at - 2]
					       : 0;
		int32_t number;

		memcpy(&number, code.at + at, sizeof(number));

		const uint64_t target = start + at + sizeof(number) + (uint64_t)(int64_t)number;
		const struct fde *helper = depth && (before == OPCODE_CALL || before == OPCODE_JUMP)
						   ? function_at(search, target)
						   : NULL;

		if (helper)
			read_resolver(search, helper->start, helper->size, depth - 1);
		else if (opcode == OPCODE_LEA)
			add_choice(search, target);
		else if (opcode == OPCODE_LOAD)
			add_choice(search, (uintptr_t)map_get(&search->definitions, target));
		else if (is_fixed)
			add_choice(search, (uint32_t)number);
	}
}

static void note_symbol(void *context, const struct elf_symbol *symbol)
{
	struct search *search = context;

	if (!symbol->is_indirect || !symbol->is_defined)
		return;
	if (!search->has_definitions)
		elf_file_each_import(search->file, note_definition, &search->definitions);
	search->has_definitions = true;
	search->resolver = symbol;
	search->vdso_name = NULL;
	read_resolver(search, symbol->address, symbol->size, HELPER_DEPTH);
	if (search->vdso_name) {
		search->resolver = &(struct elf_symbol){ search->vdso_name, symbol->address };
		read_resolver(search, symbol->address, symbol->size, HELPER_DEPTH);
	}
}

void indirect_functions_add(struct symbol_table *table, const struct elf_file *file,
			    const struct elf_file *named, const struct fde_table *fdes)
{
	struct search search = { table, file, fdes };

	elf_file_each_symbol(named, note_symbol, &search);
	map_free(&search.definitions, NULL);
}

/*
 * Linkers differ in the order and size of their stubs, so each stub is decoded. It names its target
 * by the GOT slot that it jumps through, or by the number of the relocation that it pushes.
 */
#include "symbol/plt_stubs.h"

#include <elf.h>

#include "arch/machine.h"
#include "base/map.h"
#include "symbol/linker_code.h"

enum {
	STUB_ALIGNMENT = 8
};

struct reader {
	const struct elf_file *file;
	struct map targets;   /* names, by slot */
	struct map resolvers; /* names of indirect functions, by address */
};

static void note_import(void *context, const struct elf_import *import)
{
	map_put(&((struct reader *)context)->targets, import->slot, (void *)import->name);
}

/* Of its aliases, the one with the fewest underscores is the one that a programmer would call. */
static void note_resolver(void *context, const struct elf_symbol *symbol)
{
	struct map *resolvers = &((struct reader *)context)->resolvers;
	const char *known = symbol->is_indirect ? map_get(resolvers, symbol->address) : NULL;

	if (symbol->is_indirect && symbol->is_defined &&
	    (!known || strspn(symbol->name, "_") < strspn(known, "_")))
		map_put(resolvers, symbol->address, (void *)symbol->name);
}

static void note_indirect_slots(struct reader *reader, const char *section)
{
	for (struct cursor rest = elf_file_section(reader->file, section, NULL);
	     cursor_left(&rest) >= sizeof(Elf64_Rela);) {
		const uint64_t slot = cursor_unsigned(&rest, 8), info = cursor_unsigned(&rest, 8),
			       resolver = cursor_unsigned(&rest, 8);

		if (ELF64_R_TYPE(info) == MACHINE_RESOLVER_RELOCATION &&
		    map_get(&reader->resolvers, resolver))
			map_put(&reader->targets, slot, map_get(&reader->resolvers, resolver));
	}
}

static char *name_of(const struct reader *reader, struct plt_code stub)
{
	if (stub.is_header)
		return string_copy("[plt]");
	if (!stub.slot && stub.relocation) {
		struct cursor relocations = elf_file_section(reader->file, ".rela.plt", NULL);

		cursor_take(&relocations, (stub.relocation - 1) * sizeof(Elf64_Rela));
		stub.slot = cursor_unsigned(&relocations, 8);
	}

	const char *target = map_get(&reader->targets, stub.slot);

	return target ? string_format("%.*s" PLT_SUFFIX, (int)strcspn(target, "@"), target)
		      : string_copy("");
}

static void read_section(struct symbol_table *stubs, const struct reader *reader, const char *name)
{
	struct elf_range range;

	elf_file_section(reader->file, name, &range);
	for (uint64_t at = range.start, size; at < range.end; at += size) {
		const struct plt_code stub = plt_code_read(reader->file, at, range.end);

		size = ROUND_UP(MAX(stub.size, 1), STUB_ALIGNMENT);
		if (stub.size)
			ARRAY_PUSH(stubs->symbols,
				   (struct symbol){ .address = at,
						    .size = stub.size,
						    .name = name_of(reader, stub) });
	}
}

DEFINE_ORDER(by_address, struct symbol, address)

void plt_stubs_read(struct symbol_table *stubs, const struct elf_file *file,
		    const struct elf_file *debug)
{
	static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	static const char *const relocations[] = { ".rela.plt", ".rela.iplt", ".rela.dyn" };
	struct reader reader = { file };

	elf_file_each_import(file, note_import, &reader);
	elf_file_each_symbol(file, note_resolver, &reader);
	if (debug)
		elf_file_each_symbol(debug, note_resolver, &reader);
	for (size_t i = 0; reader.resolvers.count && i < COUNT_OF(relocations); i++)
		note_indirect_slots(&reader, relocations[i]);
	for (size_t i = 0; i < COUNT_OF(sections); i++)
		read_section(stubs, &reader, sections[i]);
	ARRAY_SORT(stubs->symbols, by_address);
	map_free(&reader.targets, NULL);
	map_free(&reader.resolvers, NULL);
}

char *plt_stub_demangle(const char *name, enum name_style style)
{
	SCOPED char *target = string_format("%.*s", (int)(strlen(name) - strlen(PLT_SUFFIX)), name),
		    *readable = demangle_function(target, "", 0, style);

	return string_format("%s" PLT_SUFFIX, readable);
}

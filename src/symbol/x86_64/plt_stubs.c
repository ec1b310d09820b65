/*
 * Linkers differ in the order and size of their stubs, so each stub is decoded. It names its target
 * by the GOT slot that it jumps through, or by the number of the relocation that it pushes.
 */
#include "symbol/plt_stubs.h"

#include <Zydis/Zydis.h>
#include <elf.h>

#include "base/map.h"

enum {
	STUB_ALIGNMENT = 8
};

struct reader {
	const struct elf_file *file;
	struct map targets;   /* names, by slot */
	struct map resolvers; /* names of indirect functions, by address */
};

struct stub {
	uint64_t size;
	uint64_t slot;	     /* that it jumps through; or 0 */
	uint64_t relocation; /* 1 + the number that it pushes; or 0 */
	uint64_t pushes;
	bool is_header; /* the code that calls the loader, which stubs jump to on a first call */
};

/* Reads up to the jump that ends the stub, or up to `end` if that comes first. */
static struct stub decode_stub(const struct elf_file *file, uint64_t start, uint64_t end)
{
	struct cursor code = elf_file_at(file, start);
	ZydisDecodedInstruction instruction;
	struct stub stub = { 0 };
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	while (start + stub.size < end && cursor_left(&code) &&
	       ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code.at,
							  cursor_left(&code), &instruction))) {
		const bool uses_slot = instruction.raw.disp.size && instruction.raw.modrm.mod == 0;

		cursor_take(&code, instruction.length);
		stub.size += instruction.length;
		if (instruction.mnemonic == ZYDIS_MNEMONIC_PUSH) {
			stub.pushes++;
			stub.is_header |= uses_slot;
			if (instruction.raw.imm[0].size)
				stub.relocation = 1 + (uint32_t)instruction.raw.imm[0].value.u;
		}
		if (instruction.mnemonic != ZYDIS_MNEMONIC_JMP)
			continue;
		if (uses_slot)
			stub.slot = start + stub.size + (uint64_t)instruction.raw.disp.value;
		/* A push of a number right after the jump is the same stub's first call. */
		if (!uses_slot || !cursor_left(&code) || code.at[0] != 0x68)
			break;
	}
	return stub;
}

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

		if (ELF64_R_TYPE(info) == R_X86_64_IRELATIVE &&
		    map_get(&reader->resolvers, resolver))
			map_put(&reader->targets, slot, map_get(&reader->resolvers, resolver));
	}
}

static char *name_of(const struct reader *reader, struct stub stub)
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

/* Stubs never start with padding, but more than 8 bytes of it may follow one. */
static bool is_padding(const struct elf_file *file, uint64_t address)
{
	struct cursor code = elf_file_at(file, address);
	const uint8_t first = cursor_byte(&code);

	return first != 0xff && first != 0xf3 && first != 0xf2 && first != 0x41 && first != 0x68;
}

static void read_section(struct symbol_table *stubs, const struct reader *reader, const char *name)
{
	struct elf_range range;

	elf_file_section(reader->file, name, &range);
	for (uint64_t at = range.start, size; at < range.end; at += size) {
		const struct stub stub = is_padding(reader->file, at)
						 ? (struct stub){ 0 }
						 : decode_stub(reader->file, at, range.end);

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

uint64_t plt_stub_pushed_bytes(const struct elf_file *file, const struct symbol *stub,
			       uint64_t address)
{
	const struct stub whole = decode_stub(file, stub->address, stub->address + stub->size);

	/* The header is entered with one word pushed, unless it pushes both itself, as mold's does.
	 */
	return sizeof(uint64_t) * (decode_stub(file, stub->address, address).pushes +
				   (whole.is_header && whole.pushes == 1));
}

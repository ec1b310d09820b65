/*
 * gdb and lldb have an interface for code that no file holds: a list of ELF objects in memory. They
 * find the list by two symbols. The vDSO is the one module whose symbols they read from memory, so
 * the process's copy of it gets a symbol table. That takes the headers of two sections that
 * no debugger reads: its hash tables, or one of them and its comment. The loader reads no section
 * header at all.
 */
#include "source/calls/inject/debugger_view.h"

#include <elf.h>
#include <stdio.h>

#include "base/file.h"
#include "source/calls/inject/image.h"

#define REGISTER_NAME "__jit_debug_register_code"
#define DESCRIPTOR_NAME "__jit_debug_descriptor"

enum {
	SECTION_TEXT = 1,
	SECTION_FRAMES,
	SECTION_SYMBOLS,
	SECTION_NAMES,
	SECTION_COUNT,
	VDSO_SECTION_LIMIT = 32,
	VDSO_SPARED_BYTES = 576, /* at its end, for the code that a held thread may run */
};

struct object {
	Elf64_Ehdr header;
	Elf64_Shdr sections[SECTION_COUNT];
	Elf64_Sym symbols[2];
	char names[56];
};

struct vdso_symbols {
	Elf64_Sym symbols[3];
	char names[56];
};

/* The entries of .eh_frame follow the index, and end with a length of 0. */
static struct cursor frames_at(const struct buffer *out, size_t index)
{
	struct cursor rest = cursor_over(out->data + index, out->size - index);

	cursor_take(&rest, offsetof(struct rt_frame_index, count));
	cursor_take(&rest, cursor_unsigned(&rest, sizeof(uint32_t)) * 2 * sizeof(int32_t));

	const uint8_t *start = rest.at;

	for (uint64_t length; (length = cursor_unsigned(&rest, sizeof(uint32_t)));)
		cursor_take(&rest, length);
	return cursor_over(start, (size_t)(rest.at - start));
}

struct rt_debugger_entry debugger_view_put(struct buffer *out, uint64_t address, size_t index,
					   struct elf_range code, const char *name)
{
	static const char names[] = "\0.text\0.eh_frame\0.symtab\0.strtab";
	const uint64_t size = code.end - code.start, start = out->size;
	const struct cursor unmoved = frames_at(out, index);

	buffer_reserve(out, sizeof(struct object) + cursor_left(&unmoved));

	const struct cursor frames = frames_at(out, index);
	struct object object = {
		.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
			    .e_type = ET_EXEC, .e_machine = MACHINE_ELF, .e_version = EV_CURRENT,
			    .e_shoff = offsetof(struct object, sections), .e_ehsize = sizeof(Elf64_Ehdr),
			    .e_shentsize = sizeof(Elf64_Shdr), .e_shnum = SECTION_COUNT, .e_shstrndx = SECTION_NAMES },
		.sections = {
			[SECTION_TEXT] = { .sh_name = 1, .sh_type = SHT_NOBITS, .sh_flags = SHF_ALLOC | SHF_EXECINSTR, .sh_addr = code.start, .sh_size = size },
			[SECTION_FRAMES] = { .sh_name = 7, .sh_type = SHT_PROGBITS, .sh_offset = sizeof(object), .sh_size = cursor_left(&frames) },
			[SECTION_SYMBOLS] = { .sh_name = 17, .sh_type = SHT_SYMTAB, .sh_offset = offsetof(struct object, symbols), .sh_size = sizeof(object.symbols),
				.sh_link = SECTION_NAMES, .sh_info = 1, .sh_entsize = sizeof(Elf64_Sym) },
			[SECTION_NAMES] = { .sh_name = 25, .sh_type = SHT_STRTAB, .sh_offset = offsetof(struct object, names), .sh_size = sizeof(object.names) },
		},
		.symbols[1] = { .st_name = sizeof(names), .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), .st_shndx = SECTION_TEXT, .st_value = code.start, .st_size = size },
	};

	memcpy(object.names, names, sizeof(names));
	snprintf(object.names + sizeof(names), sizeof(object.names) - sizeof(names), "%s", name);
	buffer_put(out, &object, sizeof(object));
	buffer_put(out, frames.at, cursor_left(&frames));
	return (struct rt_debugger_entry){ .object = address + start,
					   .object_bytes = out->size - start };
}

/* Returns 0 if there is none. */
static uint16_t find_section(const Elf64_Shdr *sections, size_t count, uint32_t type,
			     uint64_t flags)
{
	for (size_t i = 1; i < count; i++)
		if (sections[i].sh_type == type && (sections[i].sh_flags & flags) == flags)
			return (uint16_t)i;
	return 0;
}

/* The first that no debugger reads, after `after`; or 0. */
static uint16_t find_spare_section(const Elf64_Shdr *sections, size_t count, size_t after)
{
	for (size_t i = after + 1; i < count; i++)
		if (sections[i].sh_type == SHT_HASH || sections[i].sh_type == SHT_GNU_HASH ||
		    (sections[i].sh_type == SHT_PROGBITS && (sections[i].sh_flags & SHF_STRINGS)))
			return (uint16_t)i;
	return 0;
}

void debugger_view_announce(const struct remote *remote, uint64_t runtime_base,
			    const struct proc_maps *maps)
{
	const struct mapping *vdso = proc_maps_named(maps, "[vdso]");
	Elf64_Shdr sections[VDSO_SECTION_LIMIT];
	Elf64_Ehdr header;

	if (!vdso || remote_read(remote, vdso->start, &header, sizeof(header)) < 0 ||
	    header.e_shnum > VDSO_SECTION_LIMIT ||
	    remote_read(remote, vdso->start + header.e_shoff, sections,
			header.e_shnum * sizeof(*sections)) < 0)
		return;

	const uint64_t offset = header.e_shoff + header.e_shnum * sizeof(*sections);
	const uint16_t symbols = find_spare_section(sections, header.e_shnum, 0),
		       names = find_spare_section(sections, header.e_shnum, symbols),
		       text = find_section(sections, header.e_shnum, SHT_PROGBITS, SHF_EXECINSTR),
		       data = find_section(sections, header.e_shnum, SHT_DYNAMIC, 0);
	/* The debugger puts a breakpoint on the first. That instruction is never run. */
	const struct vdso_symbols added = {
		.symbols = {
			[1] = { .st_name = 1, .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), .st_shndx = text, .st_value = runtime_base + RT_FRAMES_OFFSET - SHORTEST_INSN_BYTES - vdso->start },
			[2] = { .st_name = 1 + sizeof(REGISTER_NAME), .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT), .st_shndx = data, .st_value = STATE_AT(runtime_base, debugger_list) - vdso->start },
		},
		.names = "\0" REGISTER_NAME "\0" DESCRIPTOR_NAME,
	};

	if (!symbols || !names || !text || !data ||
	    offset + sizeof(added) + VDSO_SPARED_BYTES > vdso->end - vdso->start)
		return;
	sections[symbols] = (Elf64_Shdr){ .sh_name = sections[symbols].sh_name,
					  .sh_type = SHT_SYMTAB,
					  .sh_offset = offset,
					  .sh_size = sizeof(added.symbols),
					  .sh_link = names,
					  .sh_info = 1,
					  .sh_entsize = sizeof(Elf64_Sym) };
	sections[names] = (Elf64_Shdr){ .sh_name = sections[names].sh_name,
					.sh_type = SHT_STRTAB,
					.sh_offset = offset + sizeof(added.symbols),
					.sh_size = sizeof(added.names) };
	if (file_write_at(remote->memory_fd, &added, sizeof(added), vdso->start + offset) == 0)
		file_write_at(remote->memory_fd, sections, header.e_shnum * sizeof(*sections),
			      vdso->start + header.e_shoff);
}

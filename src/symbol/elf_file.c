#include "symbol/elf_file.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define ADDRESS_LIMIT (UINT64_C(1) << 47)

struct elf_file {
	int fd;
	void *owned_image;
	Elf *elf;
	struct cursor image;
	struct elf_layout layout;
	char *build_id;
	uint8_t head[1024]; /* as it was: the headers, and as a rule the build id */
};

static struct cursor slice(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	struct cursor image = file->image;

	cursor_take(&image, offset);
	return cursor_take(&image, size);
}

static void widen(struct elf_range *range, uint64_t start, uint64_t size)
{
	range->start = range->end ? MIN(range->start, start) : start;
	range->end = MAX(range->end, start + size);
}

static void read_dynamic(struct elf_file *file, struct cursor entries)
{
	uint64_t strings = 0, soname = 0;

	for (uint64_t tag; (tag = cursor_unsigned(&entries, 8)) != DT_NULL;) {
		const uint64_t value = cursor_unsigned(&entries, 8);

		file->layout.has_text_relocations |=
			tag == DT_TEXTREL || (tag == DT_FLAGS && (value & DF_TEXTREL));
		strings = tag == DT_STRTAB ? value : strings;
		soname = tag == DT_SONAME ? value : soname;
	}

	struct cursor name = elf_file_at(file, strings + soname);

	if (soname)
		file->layout.soname = cursor_terminated(&name);
}

static int read_layout(struct elf_file *file)
{
	struct elf_layout *layout = &file->layout;
	struct cursor dynamic = { 0 };
	size_t count = 0, size = 0;
	GElf_Ehdr header;
	GElf_Phdr program;

	if (!file->elf || elf_kind(file->elf) != ELF_K_ELF || !gelf_getehdr(file->elf, &header) ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB ||
	    header.e_machine != MACHINE_ELF || elf_getphdrnum(file->elf, &count) < 0)
		return -ENOEXEC;

	const char *image = elf_rawfile(file->elf, &size);

	file->image = cursor_over(image, size);
	layout->entry = header.e_entry;
	layout->soname = "";
	for (size_t i = 0; i < count && gelf_getphdr(file->elf, (int)i, &program); i++) {
		const struct cursor bytes = slice(file, program.p_offset, program.p_filesz);

		layout->has_interpreter |= program.p_type == PT_INTERP;
		if (program.p_type == PT_GNU_EH_FRAME)
			layout->eh_frame_header = program.p_vaddr;
		if (program.p_type == PT_DYNAMIC)
			dynamic = bytes;
		if (program.p_type != PT_LOAD || bytes.failed || program.p_vaddr >= ADDRESS_LIMIT ||
		    program.p_memsz >= ADDRESS_LIMIT || program.p_filesz > program.p_memsz)
			continue;
		widen(&layout->loaded, program.p_vaddr, program.p_memsz);
		if (program.p_flags & PF_X)
			widen(&layout->code, program.p_vaddr, program.p_filesz);
		ARRAY_PUSH(layout->segments,
			   (struct elf_segment){ program.p_vaddr, program.p_offset, bytes,
						 program.p_flags & PF_X });
	}
	read_dynamic(file, dynamic);
	return 0;
}

static int finish_opening(struct elf_file *file, struct elf_file **out)
{
	const int result = read_layout(file);
	const void *id = NULL;

	if (result < 0) {
		elf_file_close(file);
		return result;
	}

	const ssize_t id_bytes = dwelf_elf_gnu_build_id(file->elf, &id);

	file->build_id = text_hex(id, (size_t)MIN(MAX(id_bytes, 0), 64));
	if (cursor_left(&file->image))
		memcpy(file->head, file->image.at,
		       MIN(sizeof(file->head), cursor_left(&file->image)));
	*out = file;
	return 0;
}

static int open_descriptor(int fd, Elf_Cmd how, struct elf_file **out)
{
	struct elf_file *file = memory_zeroed(1, sizeof(*file));

	elf_version(EV_CURRENT);
	file->fd = fd;
	file->elf = elf_begin(fd, how, NULL);
	return finish_opening(file, out);
}

int elf_file_open(int fd, struct elf_file **out)
{
	return open_descriptor(fd, ELF_C_READ_MMAP, out);
}

/* elf_rawfile() then reads it all. */
int elf_file_open_copy(int fd, struct elf_file **out)
{
	return open_descriptor(fd, ELF_C_READ, out);
}

int elf_file_open_memory(void *image, size_t size, struct elf_file **out)
{
	struct elf_file *file = memory_zeroed(1, sizeof(*file));

	elf_version(EV_CURRENT);
	file->fd = -1;
	file->owned_image = image;
	file->elf = elf_memory(image, size);
	return finish_opening(file, out);
}

void elf_file_close(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	file_close(file->fd);
	free(file->build_id);
	free(file->owned_image);
	free(file->layout.segments.items);
	free(file);
}

bool elf_file_has_changed(const struct elf_file *file)
{
	const size_t size = MIN(sizeof(file->head), cursor_left(&file->image));

	return size && memcmp(file->head, file->image.at, size) != 0;
}

const struct elf_layout *elf_file_layout(const struct elf_file *file)
{
	return &file->layout;
}

struct cursor elf_file_image(const struct elf_file *file)
{
	return file->image;
}

int elf_file_descriptor(const struct elf_file *file)
{
	return file->fd;
}

struct Elf *elf_file_handle(const struct elf_file *file)
{
	return file->elf;
}

const char *elf_file_build_id(const struct elf_file *file)
{
	return file->build_id;
}

struct cursor elf_file_at(const struct elf_file *file, uint64_t address)
{
	ARRAY_EACH(segment, file->layout.segments)
		if (address - segment->address < cursor_left(&segment->bytes))
			return (struct cursor){ segment->bytes.at + (address - segment->address),
						segment->bytes.end, false };
	return (struct cursor){ .failed = true };
}

static Elf_Scn *next_section(const struct elf_file *file, Elf_Scn *section, GElf_Shdr *header)
{
	while ((section = elf_nextscn(file->elf, section)) && !gelf_getshdr(section, header))
		continue;
	return section;
}

static struct cursor contents_of(const struct elf_file *file, const GElf_Shdr *header)
{
	return header->sh_type == SHT_NOBITS ? (struct cursor){ .failed = true }
					     : slice(file, header->sh_offset, header->sh_size);
}

static struct cursor linked_contents(const struct elf_file *file, GElf_Shdr *header)
{
	return gelf_getshdr(elf_getscn(file->elf, header->sh_link), header)
		       ? contents_of(file, header)
		       : (struct cursor){ .failed = true };
}

static bool find_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
	size_t names = 0;

	elf_getshdrstrndx(file->elf, &names);
	for (Elf_Scn *section = NULL; (section = next_section(file, section, header));) {
		const char *found = elf_strptr(file->elf, names, header->sh_name);

		if (found && strcmp(found, name) == 0)
			return true;
	}
	return false;
}

struct cursor elf_file_section(const struct elf_file *file, const char *name,
			       struct elf_range *range)
{
	GElf_Shdr header;
	const bool is_found = find_section(file, name, &header);
	const struct cursor bytes =
		is_found ? contents_of(file, &header) : (struct cursor){ .failed = true };
	const uint64_t start = is_found ? header.sh_addr : 0;

	if (range)
		*range = (struct elf_range){ start, start + cursor_left(&bytes) };
	return bytes;
}

bool elf_file_section_is_compressed(const struct elf_file *file, const char *name)
{
	GElf_Shdr header;

	return find_section(file, name, &header) && (header.sh_flags & SHF_COMPRESSED);
}

static const char *read_symbol(struct cursor table, struct cursor strings, uint64_t index,
			       Elf64_Sym *symbol)
{
	cursor_take(&table, index * sizeof(*symbol));

	const struct cursor bytes = cursor_take(&table, sizeof(*symbol));

	*symbol = (Elf64_Sym){ 0 };
	if (bytes.failed)
		return "";
	memcpy(symbol, bytes.at, sizeof(*symbol));
	cursor_take(&strings, symbol->st_name);
	return cursor_left(&strings) && !strings.end[-1] ? (const char *)strings.at : "";
}

/* On Arm, $x and $d mark where code and data start. */
static bool is_mapping_symbol(const char *name, const Elf64_Sym *raw)
{
	return name[0] == '$' && (name[1] == 'x' || name[1] == 'd') &&
	       (!name[2] || name[2] == '.') && ELF64_ST_TYPE(raw->st_info) == STT_NOTYPE;
}

void elf_file_each_symbol(const struct elf_file *file,
			  void (*visit)(void *context, const struct elf_symbol *symbol),
			  void *context)
{
	GElf_Shdr header;
	Elf64_Sym raw;

	for (Elf_Scn *section = NULL; (section = next_section(file, section, &header));) {
		if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM)
			continue;

		const struct cursor table = contents_of(file, &header),
				    strings = linked_contents(file, &header);

		for (size_t i = 1; i < cursor_left(&table) / sizeof(raw); i++) {
			const char *name = read_symbol(table, strings, i, &raw);
			const int binding = ELF64_ST_BIND(raw.st_info);
			const struct elf_symbol symbol = {
				.name = name,
				.address = raw.st_value,
				.size = raw.st_size,
				.is_function = ELF64_ST_TYPE(raw.st_info) == STT_FUNC,
				.is_object = ELF64_ST_TYPE(raw.st_info) == STT_OBJECT,
				.is_defined = raw.st_shndx != SHN_UNDEF,
				.rank = binding == STB_LOCAL  ? 0
					: binding == STB_WEAK ? 1
							      : 2,
				.is_indirect = ELF64_ST_TYPE(raw.st_info) == STT_GNU_IFUNC,
			};

			if (name[0] && !is_mapping_symbol(name, &raw))
				visit(context, &symbol);
		}
	}
}

void elf_file_each_import(const struct elf_file *file,
			  void (*visit)(void *context, const struct elf_import *import),
			  void *context)
{
	const struct cursor versions = elf_file_section(file, ".gnu.version", NULL);
	GElf_Shdr header;
	Elf64_Sym raw;

	for (Elf_Scn *section = NULL; (section = next_section(file, section, &header));) {
		if (header.sh_type != SHT_RELA || !(header.sh_flags & SHF_ALLOC))
			continue;

		struct cursor entries = contents_of(file, &header);
		const struct cursor table = linked_contents(file, &header);
		const struct cursor strings = linked_contents(file, &header);

		while (cursor_left(&entries) >= sizeof(Elf64_Rela)) {
			const uint64_t slot = cursor_unsigned(&entries, 8),
				       info = cursor_unsigned(&entries, 8);
			struct cursor version = versions;

			cursor_take(&entries, 8);
			if (!MACHINE_FILLS_IMPORT(ELF64_R_TYPE(info)))
				continue;

			const char *name = read_symbol(table, strings, ELF64_R_SYM(info), &raw);

			cursor_take(&version, 2 * ELF64_R_SYM(info));
			if (name[0] && ELF64_ST_TYPE(raw.st_info) != STT_OBJECT)
				visit(context, &(struct elf_import){
						       name, slot,
						       raw.st_shndx == SHN_UNDEF ? 0 : raw.st_value,
						       cursor_unsigned(&version, 2) > 1,
						       raw.st_shndx == SHN_UNDEF && raw.st_value });
		}
	}
}

void elf_file_each_pointer(const struct elf_file *file,
			   void (*visit)(void *context, uint64_t slot, uint64_t value),
			   void *context)
{
	struct cursor entries = elf_file_section(file, ".rela.dyn", NULL);

	/* Go's linker has this name for it. */
	if (entries.failed)
		entries = elf_file_section(file, ".rela", NULL);
	while (cursor_left(&entries) >= sizeof(Elf64_Rela)) {
		const uint64_t slot = cursor_unsigned(&entries, 8),
			       info = cursor_unsigned(&entries, 8),
			       value = cursor_unsigned(&entries, 8);

		if (!ELF64_R_SYM(info))
			visit(context, slot, value);
	}
}

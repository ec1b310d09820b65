/* Section 7.3.5 of DWARF 5 gives the format. Version 2 is GNU's, for DWARF 4. */
#include "symbol/dwarf_package.h"

enum {
	COLUMN_STRING_OFFSETS = 6,
	COLUMN_LIMIT = 9,
	STRING_OFFSETS_HEADER_BYTES = 8
};

struct section {
	const char *name;
	struct cursor bytes;
	struct buffer storage;
};

struct dwarf_package {
	struct elf_file *file;
	struct section index, strings, sections[COLUMN_LIMIT];
	uint64_t version, column_count, slot_count;
	struct cursor ids, rows, columns, offsets, sizes;
};

static const char *const section_names[][COLUMN_LIMIT] = {
	{ [1] = ".debug_info.dwo",
	  [3] = ".debug_abbrev.dwo",
	  ".debug_line.dwo",
	  ".debug_loc.dwo",
	  ".debug_str_offsets.dwo" },
	{ [1] = ".debug_info.dwo",
	  [3] = ".debug_abbrev.dwo",
	  ".debug_line.dwo",
	  ".debug_loclists.dwo",
	  ".debug_str_offsets.dwo",
	  [8] = ".debug_rnglists.dwo" },
};

static struct cursor read_section(const struct elf_file *file, const char *name,
				  struct section *section)
{
	section->name = name;
	if (name)
		section->bytes = dwarf_section_read(file, name, &section->storage);
	return section->bytes;
}

struct dwarf_package *dwarf_package_open(struct elf_file *file)
{
	if (!file)
		return NULL;

	struct dwarf_package *package = memory_zeroed(1, sizeof(*package));
	struct cursor index = read_section(file, ".debug_cu_index", &package->index);

	package->file = file;
	package->version = cursor_unsigned(&index, 4);
	package->column_count = cursor_unsigned(&index, 4);

	const uint64_t table_bytes = 4 * cursor_unsigned(&index, 4) * package->column_count;

	package->slot_count = cursor_unsigned(&index, 4);
	package->ids = cursor_take(&index, 8 * package->slot_count);
	package->rows = cursor_take(&index, 4 * package->slot_count);
	package->columns = cursor_take(&index, 4 * package->column_count);
	package->offsets = cursor_take(&index, table_bytes);
	package->sizes = cursor_take(&index, table_bytes);
	if (index.failed || package->column_count > COLUMN_LIMIT ||
	    (package->version != 2 && package->version != 5)) {
		dwarf_package_close(package);
		return NULL;
	}
	read_section(file, ".debug_str.dwo", &package->strings);
	for (size_t i = 0; i < COLUMN_LIMIT; i++)
		read_section(file, section_names[package->version == 5][i], &package->sections[i]);
	return package;
}

void dwarf_package_close(struct dwarf_package *package)
{
	if (!package)
		return;
	for (size_t i = 0; i < COLUMN_LIMIT; i++)
		buffer_free(&package->sections[i].storage);
	buffer_free(&package->index.storage);
	buffer_free(&package->strings.storage);
	elf_file_close(package->file);
	free(package);
}

static uint64_t entry_at(struct cursor table, uint64_t index, size_t size)
{
	cursor_take(&table, index * size);
	return cursor_unsigned(&table, size);
}

/* Rows count from 1. */
static uint64_t row_of(const struct dwarf_package *package, uint64_t id)
{
	const uint64_t mask = package->slot_count - 1, step = (id >> 32 & mask) | 1;

	for (uint64_t i = 0; i < package->slot_count; i++) {
		const uint64_t slot = (id + i * step) & mask,
			       row = entry_at(package->rows, slot, 4);

		if (!row || entry_at(package->ids, slot, 8) == id)
			return row;
	}
	return 0;
}

/* All units share one table of strings, so the unit gets a new table with only its own. */
static void add_strings(const struct dwarf_package *package, struct cursor offsets,
			struct dwarf_image *image)
{
	const struct cursor header =
		cursor_take(&offsets, package->version == 5 ? STRING_OFFSETS_HEADER_BYTES : 0);
	SCOPED struct buffer strings = { 0 }, moved = { 0 };

	buffer_put(&moved, header.at, cursor_left(&header));
	while (cursor_left(&offsets) && strings.size <= cursor_left(&package->strings.bytes)) {
		struct cursor rest = package->strings.bytes;

		cursor_take(&rest, cursor_unsigned(&offsets, 4));
		buffer_put_u32(&moved, (uint32_t)strings.size);
		buffer_put_text(&strings, cursor_terminated(&rest));
		buffer_put_byte(&strings, 0);
	}
	dwarf_image_add(image, package->sections[COLUMN_STRING_OFFSETS].name,
			cursor_over(moved.data, moved.size));
	dwarf_image_add(image, package->strings.name, cursor_over(strings.data, strings.size));
}

bool dwarf_package_extract(const struct dwarf_package *package, uint64_t unit_id,
			   struct dwarf_image *image)
{
	const uint64_t row = row_of(package, unit_id);

	for (uint64_t i = 0; row && i < package->column_count; i++) {
		const uint64_t column = entry_at(package->columns, i, 4),
			       cell = (row - 1) * package->column_count + i;

		if (column >= COLUMN_LIMIT || !package->sections[column].name)
			continue;

		struct cursor part = package->sections[column].bytes;

		cursor_take(&part, entry_at(package->offsets, cell, 4));
		part = cursor_take(&part, entry_at(package->sizes, cell, 4));
		if (column == COLUMN_STRING_OFFSETS)
			add_strings(package, part, image);
		else
			dwarf_image_add(image, package->sections[column].name, part);
	}
	return row != 0;
}

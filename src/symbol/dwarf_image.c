#include "symbol/dwarf_image.h"

#include <elf.h>
#include <stdio.h>
#include <zlib.h>
#include <zstd.h>

enum {
	COMPRESSION_ZSTD = 2, /* Debian 12's elf.h lacks ELFCOMPRESS_ZSTD */
	RATIO_LIMIT = 4096,   /* a header that claims more is damaged */
	NAME_BYTES = 32
};

struct stored_section {
	struct cursor bytes;
	uint64_t method; /* 0 if it is not compressed */
	uint64_t unpacked_bytes;
};

static const char *const wanted_sections[] = {
	".debug_info",	   ".debug_abbrev",	 ".debug_str",	 ".debug_line_str",
	".debug_addr",	   ".debug_str_offsets", ".debug_line",	 ".debug_ranges",
	".debug_rnglists", ".debug_loclists",	 ".debug_types", ".debug_loc",
};

static struct stored_section find_section(const struct elf_file *file, const char *name,
					  const char *suffix)
{
	char whole[NAME_BYTES];

	snprintf(whole, sizeof(whole), "%s%s", name, suffix);

	struct stored_section section = { elf_file_section(file, whole, NULL) };

	if (!section.bytes.failed && elf_file_section_is_compressed(file, whole)) {
		section.method = cursor_unsigned(&section.bytes, 4);
		cursor_take(&section.bytes, 4);
		section.unpacked_bytes = cursor_unsigned(&section.bytes, 8);
		cursor_take(&section.bytes, 8);
	} else if (section.bytes.failed) {
		snprintf(whole, sizeof(whole), ".z%s%s", name + 1, suffix);
		section.bytes = elf_file_section(file, whole, NULL);
		cursor_take(&section.bytes, strlen("ZLIB"));
		section.unpacked_bytes = cursor_ordered(&section.bytes, 8, true);
		section.method = section.bytes.failed ? 0 : ELFCOMPRESS_ZLIB;
	}
	return section;
}

static struct cursor unpack(struct stored_section section, struct buffer *storage)
{
	const size_t size = section.unpacked_bytes, stored = cursor_left(&section.bytes);
	uLongf zlib_size = size;

	if (size / RATIO_LIMIT > stored || size > UINT32_MAX)
		return (struct cursor){ .failed = true };

	uint8_t *out = buffer_reserve(storage, size);
	const bool is_whole =
		section.method == COMPRESSION_ZSTD
			? ZSTD_decompress(out, size, section.bytes.at, stored) == size
			: section.method == ELFCOMPRESS_ZLIB &&
				  uncompress(out, &zlib_size, section.bytes.at, stored) == Z_OK &&
				  zlib_size == size;

	storage->size += is_whole ? size : 0;
	return is_whole ? cursor_over(out, size) : (struct cursor){ .failed = true };
}

bool dwarf_section_exists(const struct elf_file *file, const char *name)
{
	return !find_section(file, name, "").bytes.failed;
}

struct cursor dwarf_section_read(const struct elf_file *file, const char *name,
				 struct buffer *storage)
{
	const struct stored_section section = find_section(file, name, "");

	return section.method ? unpack(section, storage) : section.bytes;
}

bool dwarf_file_is_compressed(const struct elf_file *file, const char *suffix)
{
	for (size_t i = 0; i < COUNT_OF(wanted_sections); i++)
		if (find_section(file, wanted_sections[i], suffix).method)
			return true;
	return false;
}

static void put_zeroes(struct buffer *buffer, size_t count)
{
	memset(buffer_reserve(buffer, count), 0, count);
	buffer->size += count;
}

/* Returns where the next section's contents start. */
static size_t begin_section(struct dwarf_image *image)
{
	if (!image->bytes.size) {
		put_zeroes(&image->bytes, sizeof(Elf64_Ehdr));
		put_zeroes(&image->headers, sizeof(Elf64_Shdr));
		put_zeroes(&image->names, 1);
	}
	return image->bytes.size;
}

static void end_section(struct dwarf_image *image, const char *name, const char *suffix,
			uint32_t type, size_t start)
{
	const Elf64_Shdr header = { .sh_name = (uint32_t)image->names.size,
				    .sh_type = type,
				    .sh_offset = start,
				    .sh_size = image->bytes.size - start,
				    .sh_addralign = 1 };

	buffer_put(&image->headers, &header, sizeof(header));
	buffer_put_text(&image->names, name);
	buffer_put(&image->names, suffix, strlen(suffix) + 1);
	put_zeroes(&image->bytes, DWARF_IMAGE_SLACK_BYTES);
}

void dwarf_image_add(struct dwarf_image *image, const char *name, struct cursor contents)
{
	const size_t start = begin_section(image);

	buffer_put(&image->bytes, contents.at, cursor_left(&contents));
	if (image->bytes.size > start)
		end_section(image, name, "", SHT_PROGBITS, start);
}

void dwarf_image_add_file(struct dwarf_image *image, const struct elf_file *file,
			  const char *suffix)
{
	for (size_t i = 0; i < COUNT_OF(wanted_sections); i++) {
		const struct stored_section section =
			find_section(file, wanted_sections[i], suffix);
		const size_t start = begin_section(image);

		if (section.method)
			unpack(section, &image->bytes);
		else
			buffer_put(&image->bytes, section.bytes.at, cursor_left(&section.bytes));
		if (image->bytes.size > start)
			end_section(image, wanted_sections[i], suffix, SHT_PROGBITS, start);
	}
}

struct buffer dwarf_image_finish(struct dwarf_image *image)
{
	const size_t start = begin_section(image);

	/* The table of names has an empty name itself, which is this last byte. */
	buffer_put(&image->bytes, image->names.data, image->names.size);
	put_zeroes(&image->bytes, 1);
	end_section(image, "", "", SHT_STRTAB, start);
	put_zeroes(&image->bytes, -image->bytes.size % sizeof(uint64_t));

	const uint16_t count = (uint16_t)(image->headers.size / sizeof(Elf64_Shdr));
	const Elf64_Ehdr header = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_DYN,
		.e_machine = MACHINE_ELF,
		.e_version = EV_CURRENT,
		.e_shoff = image->bytes.size,
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = count,
		.e_shstrndx = count - 1,
	};

	buffer_put(&image->bytes, image->headers.data, image->headers.size);
	memcpy(image->bytes.data, &header, sizeof(header));

	const struct buffer bytes = image->bytes;

	buffer_free(&image->names);
	buffer_free(&image->headers);
	*image = (struct dwarf_image){ 0 };
	return bytes;
}

/*
 * Unpacks DWARF sections, and puts them together as an ELF file in memory for libdw. Debian 12's
 * libdw cannot read zstd or a .dwp itself.
 */
#pragma once

#include "base/buffer.h"
#include "symbol/elf_file.h"

enum {
	DWARF_IMAGE_SLACK_BYTES = 32 /* that follow each section, and belong to none */
};

/* All zeroes is empty. */
struct dwarf_image {
	struct buffer bytes, names, headers;
};

/* Both take a name such as ".debug_info", and also find the older form, ".zdebug_info". */
bool dwarf_section_exists(const struct elf_file *file, const char *name);
/* A compressed one is appended to `storage`. A failed cursor if it is missing or damaged. */
struct cursor dwarf_section_read(const struct elf_file *file, const char *name,
				 struct buffer *storage);

/* `suffix` is ".dwo" for the sections of a split unit, or else empty. */
bool dwarf_file_is_compressed(const struct elf_file *file, const char *suffix);
/* Adds the sections that weft reads. */
void dwarf_image_add_file(struct dwarf_image *image, const struct elf_file *file,
			  const char *suffix);
void dwarf_image_add(struct dwarf_image *image, const char *name, struct cursor contents);
/* Empties the image, and returns the bytes of the ELF file for the caller to free. */
struct buffer dwarf_image_finish(struct dwarf_image *image);

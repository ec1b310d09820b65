#include "symbol/go_file.h"

/*
 * The runtime cannot run without its table of functions. That starts with a version, two zeroes,
 * the sizes of the shortest instruction and of a pointer, and the number of functions.
 */
static bool is_function_table(struct cursor bytes)
{
	const uint64_t version = cursor_unsigned(&bytes, 4), sizes = cursor_unsigned(&bytes, 4),
		       count = cursor_unsigned(&bytes, WORD_BYTES);

	/* Go 1.2, 1.16, 1.18 and 1.20 have ...fb, ...fa, ...f0 and ...f1. */
	return version >= 0xfffffff0 && sizes == (WORD_BYTES << 24 | SHORTEST_INSN_BYTES << 16) &&
	       count && count < cursor_left(&bytes) / WORD_BYTES;
}

/* What `go version` reads: a mark, the size of a pointer, and flags. */
static bool is_build_information(struct cursor bytes)
{
	static const char mark[] = "\xff Go buildinf:";
	const struct cursor found = cursor_take(&bytes, strlen(mark));

	return !found.failed && memcmp(found.at, mark, strlen(mark)) == 0 &&
	       cursor_byte(&bytes) == WORD_BYTES && cursor_byte(&bytes) <= 2;
}

/* Both are aligned, and both start with a byte of 0xf0 or more. */
static uint64_t find_in(const struct elf_segment *segment, bool takes_information)
{
	const struct cursor all = segment->bytes;

	for (size_t at = -segment->address % WORD_BYTES; at < cursor_left(&all); at += WORD_BYTES) {
		if (all.at[at] < 0xf0)
			continue;

		const struct cursor rest = cursor_over(all.at + at, cursor_left(&all) - at);

		if (is_function_table(rest) || (takes_information && is_build_information(rest)))
			return segment->address + at;
	}
	return 0;
}

/* Another linker may merge the table into other data. A file with no sections is not searched. */
uint64_t go_file_find_table(const struct elf_file *file)
{
	struct elf_range table;

	if (!elf_file_section(file, ".gopclntab", &table).failed ||
	    !elf_file_section(file, ".data.rel.ro.gopclntab", &table).failed)
		return table.start;
	if (elf_file_section(file, ".go.buildinfo", NULL).failed)
		return 0;
	ARRAY_EACH(segment, elf_file_layout(file)->segments) {
		const uint64_t found = find_in(segment, false);

		if (found)
			return found;
	}
	return 0;
}

bool elf_file_has_go(const struct elf_file *file)
{
	/* The last is gccgo's. */
	static const char *const sections[] = { ".go.buildinfo", ".note.go.buildid", ".gopclntab",
						".go_export" };

	for (size_t i = 0; i < COUNT_OF(sections); i++)
		if (!elf_file_section(file, sections[i], NULL).failed)
			return true;
	/* Some linkers put the table beside the code, but none puts the build information there. */
	ARRAY_EACH(segment, elf_file_layout(file)->segments)
		if (!segment->is_code && find_in(segment, true))
			return true;
	return false;
}

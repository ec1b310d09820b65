/* An ELF file for this processor, read by libelf. Addresses are its own, before any load bias. */
#pragma once

#include "arch/machine.h"
#include "base/cursor.h"

struct elf_file;

struct elf_range {
	uint64_t start, end;
};

struct elf_segment {
	uint64_t address, offset;
	struct cursor bytes; /* those that are in the file */
	bool is_code;
};

struct elf_layout {
	struct elf_range loaded, code;
	uint64_t entry;
	uint64_t eh_frame_header; /* or 0 */
	bool has_interpreter, has_text_relocations;
	const char *soname; /* or empty */
	ARRAY(struct elf_segment) segments;
};

struct elf_symbol {
	const char *name;
	uint64_t address, size;
	bool is_function, is_object, is_defined;
	int rank;	  /* global over weak over local */
	bool is_indirect; /* its address is that of a resolver, which picks the implementation */
};

/* A slot of the GOT that holds the address of a named function. */
struct elf_import {
	const char *name;
	uint64_t slot;
	uint64_t definition; /* where the file itself defines the function, or 0 */
	bool is_versioned;
	bool is_canonical; /* every module takes this file's PLT entry for the function's address */
};

/* Each takes the descriptor or the memory, and returns -ENOEXEC for anything else. */
int elf_file_open(int fd, struct elf_file **file);
/* It holds the whole file in memory, so later writes to the file change nothing. */
int elf_file_open_copy(int fd, struct elf_file **file);
int elf_file_open_memory(void *image, size_t size, struct elf_file **file);
void elf_file_close(struct elf_file *file);

/* Whether it was written over since it was opened. */
bool elf_file_has_changed(const struct elf_file *file);
const struct elf_layout *elf_file_layout(const struct elf_file *file);
struct cursor elf_file_image(const struct elf_file *file);
/* -1 for one that was opened from memory. */
int elf_file_descriptor(const struct elf_file *file);
/* For libdw. */
struct Elf *elf_file_handle(const struct elf_file *file);

/* From an address to the end of its segment. A failed cursor if the file does not hold it. */
struct cursor elf_file_at(const struct elf_file *file, uint64_t address);

/* A failed cursor if there is no such section. `range` may be NULL. */
struct cursor elf_file_section(const struct elf_file *file, const char *name,
			       struct elf_range *range);

bool elf_file_section_is_compressed(const struct elf_file *file, const char *name);

/* In hex, or empty. */
const char *elf_file_build_id(const struct elf_file *file);

/* Visits the named symbols of both tables. Names live as long as the file. */
void elf_file_each_symbol(const struct elf_file *file,
			  void (*visit)(void *context, const struct elf_symbol *symbol),
			  void *context);
void elf_file_each_import(const struct elf_file *file,
			  void (*visit)(void *context, const struct elf_import *import),
			  void *context);

/* Visits the words that the loader sets to an address in the file itself, from a list of them. */
void elf_file_each_pointer(const struct elf_file *file,
			   void (*visit)(void *context, uint64_t slot, uint64_t value),
			   void *context);

static inline bool elf_range_holds(struct elf_range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}

/*
 * Go's own table of functions, .gopclntab, which stripping leaves. It has their names, lines,
 * inlined calls and frames. This reads the formats of Go 1.18 and 1.20, of which the second is
 * today's.
 */
#pragma once

#include "symbol/debug_info.h"

struct go_table;

struct go_function {
	struct elf_range code;
	const char *name;
	bool is_outermost;    /* no stack goes on above it */
	bool switches_stacks; /* so the table does not know its frame */
	bool is_assembly;
	struct cursor record;
};

/* Returns NULL if the file has none that can be read. The file must stay open. */
struct go_table *go_table_open(const struct elf_file *file);
void go_table_close(struct go_table *table);

/* They are in order of address. Returns false past the last. */
bool go_table_function(const struct go_table *table, size_t index, struct go_function *function);
bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function);
/* As debug_info_frames(). Returns 0 for an address that is not in Go's code. */
size_t go_table_frames(const struct go_table *table, uint64_t address, struct source_frame *frames,
		       size_t limit);
/* Without the padding that follows it. */
uint64_t go_table_code_bytes(const struct go_table *table, const struct go_function *function);
/* Whether the compiler has made it, as it does a wrapper. */
bool go_table_is_generated(const struct go_table *table, const struct go_function *function);
/* How far the stack pointer has moved since the function's entry; or -1. */
int32_t go_table_frame_bytes(const struct go_table *table, const struct go_function *function,
			     uint64_t address);

/* A word of the file's data, as the loader leaves it for a bias of 0. */
uint64_t go_table_word(const struct go_table *table, uint64_t address);
/* Where the descriptions of its types are. */
struct elf_range go_table_types(const struct go_table *table);
/* As enum function_flags: whether a function comes with Go or with a module that was fetched. */
uint32_t go_table_flags(const struct go_table *table, const char *name, const char *source);

/* Opens the file behind a process's mapping, and reads its symbols and unwind tables. */
#pragma once

#include "base/duration.h"
#include "base/map.h"
#include "kernel/proc.h"
#include "symbol/debug_info.h"
#include "symbol/eh_frame.h"
#include "symbol/go_table.h"
#include "symbol/symbol_table.h"

#define MAPS_TIMEOUT_NS (500 * NS_PER_MS) /* by default */

/* A file, or a named area such as the stack. Its tables are read when first needed. */
struct mapped_file {
	char *path;
	uint64_t device, inode;
	uint64_t version;     /* of its time and size when a live process mapped it; or 0 */
	struct elf_file *elf; /* or NULL */
	struct symbol_table symbols, stubs;
	struct fde_table fdes;
	struct fde_table debug_fdes; /* from .debug_frame, which the next holds */
	struct buffer debug_frame;
	struct debug_info *debug; /* or NULL */
	struct go_table *go;	  /* or NULL */
	int fd;			  /* held from when it was mapped until it is read; or 0 */
	bool is_read, is_stale, has_read_debug_frame;
	uint32_t module_id; /* these three are for the user of this module */
	struct map function_ids;
	struct map frames; /* its values are freed with the file */
	struct mapped_file *next;
};

struct symbol_options {
	bool is_live;		     /* so /proc tells of a process that has not been seen before */
	uint64_t timeout_ns;	     /* for reading that */
	bool is_this_kernel;	     /* so its symbols and its vDSO apply */
	uint64_t kernel_text;	     /* where its _text was then; 0 for where it is now */
	const struct map *build_ids; /* strings, by mapped_file_path_key(); or NULL */
	bool finds_inlined, reads_jit_maps;
	bool skips_debug_files;
	bool skips_proc_files; /* and so knows a file only by its path here */
	/* It is told of each file of code that a live process has mapped, on any thread; or NULL.
	 */
	void (*notes_code)(void *context, uint32_t pid, const struct mapping *mapping);
	void *notes_context;
};

uint64_t mapped_file_path_key(const char *path);
/* Whether a mapping's path is that of a file, and not the name of an area. */
bool mapped_file_is_on_disk(const char *path);

/* The same for as long as a file is not written to. */
uint64_t mapped_file_version(int fd);
void mapped_file_note(const struct symbol_options *options, uint32_t pid,
		      const struct mapping *mapping);

/* A file of code, opened before it can be deleted. One that is written over has a new version. */
struct early_file {
	uint64_t version;
	int fd; /* or 0 */
};

/* The mapping was made `age_ns` ago. It may be called on any thread. All zeroes is none. */
struct early_file early_file_open(const struct symbol_options *options, uint32_t pid,
				  const struct mapping *mapping, uint64_t age_ns);

/* Opens it for a later read. `where` is where that process has it. */
void mapped_file_hold(struct mapped_file *file, const struct symbol_options *options, uint32_t pid,
		      struct elf_range where);
/*
 * Leaves `elf` NULL if the file is gone, or is not the one that was mapped. It may keep a copy of
 * the file, while the total that it adds to is small.
 */
void mapped_file_read(struct mapped_file *file, const struct symbol_options *options, uint32_t pid,
		      struct elf_range where, uint64_t *copied_bytes);
/* Of a file with an `elf`. Reads .debug_frame the first time that .eh_frame lacks an address. */
const struct fde *mapped_file_fde(struct mapped_file *file, const struct symbol_options *options,
				  uint32_t pid, uint64_t address);
/* Of a file with an `elf`. One that has been written over gets a warning, and must not be read. */
bool mapped_file_is_intact(struct mapped_file *file);
/* Frees what it holds, but not the struct. */
void mapped_file_release(struct mapped_file *file);

/* What each process has mapped, as time goes on, and what an address in it means. */
#pragma once

#include "base/map.h"
#include "kernel/proc.h"
#include "symbol/debug_info.h"
#include "symbol/eh_frame.h"
#include "symbol/jit_map.h"
#include "symbol/symbol_table.h"

/* A file, or a named area such as the stack. Its tables are read when first needed. */
struct mapped_file {
	char *path;
	uint64_t device, inode;
	uint64_t version;     /* of its time and size when a live process mapped it; or 0 */
	struct elf_file *elf; /* or NULL */
	struct symbol_table symbols;
	struct fde_table fdes;
	struct debug_info *debug; /* or NULL */
	struct map inlined;	  /* lists of names, by address */
	int fd;			  /* held from when it was mapped until it is read; or 0 */
	bool is_read;
	uint32_t module_id;	 /* these two are for the user of this module */
	struct map function_ids; /* by address */
	struct mapped_file *next;
};

struct place {
	struct mapped_file *file;    /* NULL if nothing is known to be mapped there */
	uint64_t address;	     /* the file's own, if it is an ELF file */
	uint64_t offset;	     /* in the file; or the address, if there is no file */
	const struct symbol *symbol; /* each of these two may be NULL */
	const struct fde *fde;
	bool is_code, is_kernel, is_scheduler;
};

struct address_spaces_options {
	bool is_live;		     /* so /proc tells of a process that has not been seen before */
	uint64_t timeout_ns;	     /* for reading that */
	bool is_this_kernel;	     /* so its symbols and its vDSO apply */
	uint64_t kernel_text;	     /* where its _text was then; 0 for where it is now */
	const struct map *build_ids; /* strings, by address_spaces_path_key(); or NULL */
	bool finds_inlined, reads_jit_maps;
	bool skips_debug_files;
	bool skips_proc_files; /* and so knows a file only by its path here */
};

struct address_spaces;

/* The options must last, and may be filled in until the first address is looked up. */
struct address_spaces *address_spaces_create(const struct address_spaces_options *options);
void address_spaces_destroy(struct address_spaces *spaces);

uint64_t address_spaces_path_key(const char *path);

/* A file of code, opened before it can be deleted. One that is written over has a new version. */
struct early_file {
	uint64_t version;
	int fd; /* or 0 */
};

/* It may be called on any thread. All zeroes is none. */
struct early_file early_file_open(const struct address_spaces_options *options, uint32_t pid,
				  const struct mapping *mapping);
/* Takes the file for this mapping and later ones. Call it before address_spaces_map(). */
void address_spaces_take(struct address_spaces *spaces, const struct mapping *mapping,
			 struct early_file early);

void address_spaces_map(struct address_spaces *spaces, uint32_t pid, const struct mapping *mapping);
/* Forgets all of its mappings, as an exec does. */
void address_spaces_clear(struct address_spaces *spaces, uint32_t pid);
/* A new thread has the pid of its parent. */
void address_spaces_fork(struct address_spaces *spaces, uint32_t parent_pid, uint32_t pid);
void address_spaces_end_thread(struct address_spaces *spaces, uint32_t pid);
/* Reads a running process's mappings now, in case it ends before they are needed. */
void address_spaces_adopt(struct address_spaces *spaces, uint32_t pid);

/*
 * The kernel's symbols take a tenth of a second to read. The first call starts that on a thread.
 * Returns whether a kernel address can be looked up with no wait.
 */
bool address_spaces_prepare_kernel(struct address_spaces *spaces);

/* The functions that are inlined at a place, outermost first, up to a NULL. */
const char *const *place_inlined(const struct place *place);
/* Symbols are looked up only in code. */
struct place address_spaces_find(struct address_spaces *spaces, uint32_t pid, uint64_t address);

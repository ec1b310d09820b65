/* What an address in a process means. */
#pragma once

#include "symbol/mapped_file.h"

/* An address in code that has no file, which the process's JIT has not named yet. */
struct jit_miss {
	uint64_t address;
	uint32_t function_id; /* for the user of this module */
};

struct place {
	struct mapped_file *file;    /* NULL if nothing is known to be mapped there */
	uint64_t address;	     /* the file's own, if it is an ELF file */
	uint64_t offset;	     /* in the file; or the address, if there is no file */
	const struct symbol *symbol; /* each of these two may be NULL */
	const struct fde *fde;
	bool is_code, is_kernel, is_scheduler;
	bool is_jit, is_stub;	   /* the symbol is from a JIT's map; or is a stub of the PLT */
	struct jit_miss *jit_miss; /* or NULL; it lasts until the next look-up */
};

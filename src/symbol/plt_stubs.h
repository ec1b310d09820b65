/*
 * The stubs of a file's procedure linkage table, as stacks show them: "abs@plt". They are not
 * functions, and weft never patches them as such.
 */
#pragma once

#include "symbol/demangle.h"
#include "symbol/symbol_table.h"

#define PLT_SUFFIX "@plt"

/* A stub whose target is not known has an empty name. `debug` may be NULL. */
void plt_stubs_read(struct symbol_table *stubs, const struct elf_file *file,
		    const struct elf_file *debug);

/* For a name that ends with the suffix. The caller frees the result. */
char *plt_stub_demangle(const char *name, enum name_style style);

/* How much lies on the stack above the return address, at an instruction of a stub. */
uint64_t plt_stub_pushed_bytes(const struct elf_file *file, const struct symbol *stub,
			       uint64_t address);

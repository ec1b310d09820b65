/*
 * The stubs of a file's procedure linkage table, as stacks show them: "abs@plt". They are not
 * functions, and weft never patches them as such.
 */
#pragma once

#include "symbol/demangle.h"
#include "symbol/linker_code.h"

#define PLT_SUFFIX "@plt"

/* A stub whose target is not known has an empty name. `debug` may be NULL. */
void plt_stubs_read(struct symbol_table *stubs, const struct elf_file *file,
		    const struct elf_file *debug);

/* For a name that ends with the suffix. The caller frees the result. */
char *plt_stub_demangle(const char *name, enum name_style style);

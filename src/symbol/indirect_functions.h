/* A function such as memcpy, whose symbol is a resolver that the loader asks for the real code. */
#pragma once

#include "arch/machine.h"
#include "symbol/eh_frame.h"
#include "symbol/symbol_table.h"

/* A function whose resolver may choose the vDSO's also gets that one's name. */
#define VDSO_PREFIX MACHINE_VDSO_PREFIX

/*
 * For each one among the symbols of `named`, which is the file or its debug file, adds its name to
 * every function that its resolver may choose.
 */
void indirect_functions_add(struct symbol_table *table, const struct elf_file *file,
			    const struct elf_file *named, const struct fde_table *fdes);

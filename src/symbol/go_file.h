/* Recognises Go code, whose stacks move and whose runtime looks up every return address. */
#pragma once

#include "symbol/elf_file.h"

/* Whether any of the file is Go. It needs no symbols and no section headers. */
bool elf_file_has_go(const struct elf_file *file);
/* The address of its table of functions; or 0. */
uint64_t go_file_find_table(const struct elf_file *file);

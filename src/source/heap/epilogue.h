/* Unwinds code that has no tables, such as musl's, by following it to its return. */
#pragma once

#include "runtime/abi.h"
#include "symbol/elf_file.h"

/* `address` is the file's own. Sets all but the id, if it finds a return. */
bool epilogue_find_rule(const struct elf_file *file, uint64_t address, bool is_return,
			union rt_unwind_rule *rule);
/* Whether a call instruction may end at this address. */
bool epilogue_follows_call(const struct elf_file *file, uint64_t address);

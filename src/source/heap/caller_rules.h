/* Finds the rule that leads from a frame to its caller, all but its id. Addresses are the file's.
 */
#pragma once

#include "runtime/abi.h"
#include "symbol/eh_frame.h"

union rt_unwind_rule caller_rule_from_table(const struct fde *fde, uint64_t address);
/* For code with no tables, such as musl's. Sets the rule if it can follow the code to a return. */
bool caller_rule_from_code(const struct elf_file *file, uint64_t address, bool is_return,
			   union rt_unwind_rule *rule);
/* Whether a call instruction may end at this address. */
bool caller_rule_follows_call(const struct elf_file *file, uint64_t address);

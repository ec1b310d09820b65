/* Well-known runs of machine code, found by their bytes. That is much faster than decoding. */
#pragma once

#include "base/cursor.h"

/* Each returns the first match at or after `from`, or NULL. A match may lie inside other code. */
const uint8_t *idiom_find_syscall(struct cursor code, const uint8_t *from);
/* An instruction whose constant is the code that returns from a signal handler. */
const uint8_t *idiom_find_signal_return_constant(struct cursor code, const uint8_t *from);

/* Whether the code before a syscall may give it one of these numbers. */
bool idiom_loads_number(struct cursor before, const uint32_t *numbers, size_t count);
/* Every libc returns from a signal handler with the same code, which ends in a syscall. */
bool idiom_is_signal_return(struct cursor code);
/* Whether a compiler left room for a patch at the start of this function. */
bool idiom_starts_with_room(struct cursor code);
/* Visits the target of whatever looks like a long jump in code that lies at `address`. */
void idiom_each_long_jump(struct cursor code, uint64_t address,
			  void (*visit)(void *context, uint64_t target), void *context);

/* The frame of a Go function, as Go lays it out for this processor. */
#pragma once

#include "symbol/go_table.h"
#include "symbol/unwind.h"

/*
 * Replaces the registers with the caller's, or returns false and leaves them. `bytes` is the size
 * of the frame. If the function has switched stacks, only its frame pointer leads to that.
 */
bool go_frame_leave(const struct go_function *function, uint64_t bytes, bool has_switched,
		    const struct unwind_memory *memory, struct unwind_registers *registers);

/* One step of unwinding Go's code, by its own table. */
#pragma once

#include "symbol/go_table.h"
#include "symbol/unwind.h"

enum go_step {
	GO_STEPPED,
	GO_OUTERMOST,
	GO_ELSEWHERE, /* the caller's frame is not in that memory */
};

/* It changes the registers only if it has stepped. */
enum go_step go_unwind_step(const struct go_table *table, const struct go_function *function,
			    uint64_t address, const struct unwind_memory *memory,
			    struct unwind_registers *registers);
/* Otherwise its return address is that of any instruction, and follows no call. */
bool go_was_called(const struct go_function *function);

#include "symbol/go_unwind.h"

#include "base/text.h"

/* These go to the thread's own stack only to call the vDSO, and keep their frame pointer. */
static bool reads_clock(const struct go_function *function)
{
	return text_starts_with(function->name, "runtime.nanotime") ||
	       strcmp(function->name, "time.now") == 0;
}

enum go_step go_unwind_step(const struct go_table *table, const struct go_function *function,
			    uint64_t address, const struct unwind_memory *memory,
			    struct unwind_registers *registers)
{
	/* The scheduler runs for no goroutine, and a new thread has no caller. */
	if (function->is_outermost || strcmp(function->name, "runtime.mcall") == 0 ||
	    strcmp(function->name, "runtime.clone") == 0)
		return GO_OUTERMOST;

	/* A call from C has a whole frame on both stacks. */
	const bool switches =
		function->switches_stacks && strcmp(function->name, "runtime.cgocallback") != 0;
	uint64_t *values = registers->values;
	const int32_t bytes = go_table_frame_bytes(table, function, address);
	const uint64_t frame = values[CFI_FRAME_POINTER],
		       slot = switches && bytes > 0 ? frame + WORD_BYTES
						    : values[CFI_STACK_POINTER] + (uint64_t)bytes;

	if (bytes < 0 || (switches && !reads_clock(function)) ||
	    !memory->read(memory->context, slot, &values[CFI_RETURN_ADDRESS]))
		return GO_ELSEWHERE;
	if (bytes && frame == slot - WORD_BYTES)
		memory->read(memory->context, frame, &values[CFI_FRAME_POINTER]);
	values[CFI_STACK_POINTER] = slot + WORD_BYTES;
	return GO_STEPPED;
}

bool go_was_called(const struct go_function *function)
{
	return !text_is_word_of(function->name,
				"runtime.asyncPreempt runtime.sigpanic runtime.cgocallback");
}

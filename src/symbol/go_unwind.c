#include "symbol/go_unwind.h"

#include "base/text.h"
#include "symbol/go_frame.h"

/* These go to the thread's own stack only to call the vDSO, and keep their frame pointer. */
static bool reads_clock(const struct go_function *function)
{
	return text_starts_with(function->name, "runtime.nanotime") ||
	       text_is_word_of(function->name, "time.now runtime.walltime");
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
	const int32_t bytes = go_table_frame_bytes(table, function, address);

	if (bytes < 0 || (switches && !reads_clock(function)) ||
	    !go_frame_leave(function, (uint64_t)bytes, switches && bytes > 0, memory, registers))
		return GO_ELSEWHERE;
	return GO_STEPPED;
}

bool go_was_called(const struct go_function *function)
{
	return !text_is_word_of(function->name,
				"runtime.asyncPreempt runtime.sigpanic runtime.cgocallback");
}

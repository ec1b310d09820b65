/* The return address lies just above a frame, and the caller's frame pointer at its top. */
#include "symbol/go_frame.h"

bool go_frame_leave(const struct go_function *function, uint64_t bytes, bool has_switched,
		    const struct unwind_memory *memory, struct unwind_registers *registers)
{
	uint64_t *values = registers->values;
	const uint64_t frame = values[CFI_FRAME_POINTER],
		       slot = has_switched ? frame + WORD_BYTES : values[CFI_STACK_POINTER] + bytes;

	(void)function;
	if (!memory->read(memory->context, slot, &values[CFI_RETURN_ADDRESS]))
		return false;
	if (bytes && frame == slot - WORD_BYTES)
		memory->read(memory->context, frame, &values[CFI_FRAME_POINTER]);
	values[CFI_STACK_POINTER] = slot + WORD_BYTES;
	return true;
}

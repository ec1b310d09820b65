/*
 * A frame's lowest word is its return address, and its frame pointer points just below that. So the
 * caller's follows from the stack pointer. The saved one may point into a stack that has moved. A
 * function with no frame has its return address in the link register.
 */
#include "symbol/go_frame.h"

#include "base/text.h"

enum {
	INJECTED_BYTES = 16
};

bool go_frame_leave(const struct go_function *function, uint64_t bytes, bool has_switched,
		    const struct unwind_memory *memory, struct unwind_registers *registers)
{
	uint64_t *values = registers->values;
	const uint64_t frame = values[CFI_FRAME_POINTER],
		       bottom = has_switched ? frame + WORD_BYTES : values[CFI_STACK_POINTER];
	/* C calls this one, which saves the two registers at the top of its frame. */
	const bool is_from_c = strcmp(function->name, "crosscall2") == 0;
	const uint64_t slot = is_from_c ? bottom + bytes - WORD_BYTES : bottom;
	uint64_t top = bottom + bytes, caller = values[CFI_LINK_REGISTER];

	if (bytes ? !memory->read(memory->context, slot, &caller)
		  : caller == values[CFI_RETURN_ADDRESS])
		return false;

	uint64_t link = caller;

	/* A signal's handler makes up a call of these, and first pushes the link register. */
	if (text_is_word_of(function->name, "runtime.asyncPreempt runtime.sigpanic")) {
		if (!memory->read(memory->context, top, &link))
			return false;
		top += INJECTED_BYTES;
	}
	if (is_from_c && bytes)
		memory->read(memory->context, slot - WORD_BYTES, &values[CFI_FRAME_POINTER]);
	else if (!is_from_c)
		values[CFI_FRAME_POINTER] = top - WORD_BYTES;
	values[CFI_RETURN_ADDRESS] = caller;
	values[CFI_LINK_REGISTER] = link;
	values[CFI_STACK_POINTER] = top;
	return true;
}

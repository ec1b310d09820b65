#include "kernel/finisher_machine.h"

#include "arch/insn.h"
#include "base/map.h"

#define RETURN_REGISTER (UINT32_C(1) << 17)

enum {
	INSTRUCTION_LIMIT = 1024
};

/* This vDSO has no unwind table to add to. */
uint64_t finisher_plant_gate(const struct remote *remote, const struct mapping *vdso)
{
	(void)remote;
	(void)vdso;
	return 0;
}

/*
 * A branch back takes a register, and the kernel would have kept them all. So every path must
 * overwrite x17 before reading it, or first reach a call or a return, where the ABI gives it up.
 */
bool finisher_can_return(const struct remote *remote, uint64_t address)
{
	SCOPED ARRAY(uint64_t) waiting = { 0 };
	SCOPED struct map seen = { 0 };

	ARRAY_PUSH(waiting, address);
	while (waiting.count) {
		const uint64_t at = waiting.items[--waiting.count];
		uint8_t bytes[LONGEST_INSN_BYTES];
		struct register_use use;
		struct insn insn;

		if (map_get(&seen, at))
			continue;
		map_put(&seen, at, &seen);
		if (seen.count > INSTRUCTION_LIMIT ||
		    remote_read(remote, at, bytes, sizeof(bytes)) < 0 ||
		    !insn_decode(cursor_over(bytes, sizeof(bytes)), at, &insn) ||
		    !insn_register_use(cursor_over(bytes, sizeof(bytes)), &use) ||
		    (use.read & RETURN_REGISTER) || insn.kind == INSN_JUMP_INDIRECT)
			return false;
		if ((use.overwritten & RETURN_REGISTER) || insn_is_call(&insn) ||
		    insn.kind == INSN_TRAP)
			continue;
		if (insn_is_direct_jump(&insn))
			ARRAY_PUSH(waiting, insn.target);
		if (!insn_ends_flow(&insn))
			ARRAY_PUSH(waiting, insn_end(&insn));
	}
	return true;
}

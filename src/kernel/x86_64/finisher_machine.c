#include "kernel/finisher_machine.h"

#include <dwarf.h>

#include "kernel/x86_64/vdso_frames.h"

#define SAVED(number, member)                                                                      \
	DW_CFA_offset | (number), (FRAME_DEPTH_BYTES - offsetof(struct finisher_frame, member)) / 8

/* How to unwind from the gate to the program's syscall. The registers have DWARF's numbers. */
/* clang-format off */
static const uint8_t gate_rules[] = {
	DW_CFA_def_cfa, 7, FRAME_DEPTH_BYTES % 128 + 128, FRAME_DEPTH_BYTES / 128,
	SAVED(16, pc),
	SAVED(5, args[0]), SAVED(4, args[1]), SAVED(1, args[2]),
	SAVED(10, args[3]), SAVED(8, args[4]), SAVED(9, args[5]),
	DW_CFA_restore | 3, DW_CFA_restore | 6, DW_CFA_restore | 12,
	DW_CFA_restore | 13, DW_CFA_restore | 14, DW_CFA_restore | 15,
};
/* clang-format on */

uint64_t finisher_plant_gate(const struct remote *remote, const struct mapping *vdso)
{
	return vdso_frames_plant(
		remote, vdso,
		cursor_over(finisher_gate, (uintptr_t)finisher_end - (uintptr_t)finisher_gate),
		cursor_over(gate_rules, sizeof(gate_rules)));
}

/* It changes only rcx and r11, as any syscall does. */
bool finisher_can_return(const struct remote *remote, uint64_t address)
{
	(void)remote;
	(void)address;
	return true;
}

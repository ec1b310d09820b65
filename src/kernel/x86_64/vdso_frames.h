/* Gives a few bytes of code a place in a process's vDSO where every unwinder can leave them. */
#pragma once

#include "base/cursor.h"
#include "kernel/proc.h"
#include "kernel/remote.h"

/*
 * Returns the code's address, after putting it there if need be; or 0 if this vDSO has no place for
 * it. `rules` are DWARF call frame instructions that hold for the whole of the code.
 */
uint64_t vdso_frames_plant(const struct remote *remote, const struct mapping *vdso,
			   struct cursor code, struct cursor rules);

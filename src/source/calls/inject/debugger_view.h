/* Lets a debugger unwind through weft's code, in a live process or a core file. */
#pragma once

#include "kernel/proc.h"
#include "kernel/remote.h"
#include "runtime/abi.h"
#include "symbol/elf_file.h"

enum {
	DEBUGGER_VIEW_BYTES = 1024 /* at most */
};

/*
 * Appends an ELF object that names some code and holds its unwind table, for a buffer that will lie
 * at `address`. The table's struct rt_frame_index is in the buffer, at `index`.
 */
struct rt_debugger_entry debugger_view_put(struct buffer *out, uint64_t address, size_t index,
					   struct elf_range code, const char *name);

/* Makes the runtime's list of such objects known. Does nothing if the vDSO has no room for that. */
void debugger_view_announce(const struct remote *remote, uint64_t runtime_base,
			    const struct proc_maps *maps);

/* Applies one module's plan to one process. unpatch.h takes it out again. */
#pragma once

#include "source/calls/inject/resume_points.h"
#include "source/calls/plan/library.h"
#include "source/calls/read/placements.h"

enum undo_flags {
	UNDO_ISLAND = 1,
	UNDO_HOOK = 2,	  /* the runtime needs it, whatever is traced */
	UNDO_EXPOSED = 4, /* as in struct window */
	UNDO_REMOVED = 8, /* it is known to be gone, though the program may have kept a copy */
	UNDO_EDIT = 16,	  /* or a semaphore; it is no window */
};

/* Bytes that a patch replaced. The log is kept in the process, so forked children have it too. */
struct undo_record {
	int32_t offset; /* from the region */
	uint8_t size, flags;
	uint8_t plain[JUMP_BYTES], patched[JUMP_BYTES];
};

static inline uint64_t undo_address(const struct rt_region *region,
				    const struct undo_record *record)
{
	return region->address + (uint64_t)record->offset;
}

struct patch_target {
	const struct remote *remote;
	uint64_t runtime_base;
	bool silences_profiling;
	bool takes_only_hooks;		    /* a debugger has the process */
	const struct resume_points *points; /* only for a process that was running this code */
	struct placements *placements;	    /* learns where the modules are */
	pid_t pid;
};

/*
 * Maps the region if it is too small, and fills it in. `publish` must then store it in the process,
 * so that its log can be found from the first change of the module on.
 */
int patch_apply(struct library *library, struct known_module *module, uint64_t bias,
		const struct patch_target *target, struct rt_region *region,
		int (*publish)(void *context), void *context);

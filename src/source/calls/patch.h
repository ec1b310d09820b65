/* Applies one module's plan to one process, and takes it out again. */
#pragma once

#include "kernel/tracee.h"
#include "source/calls/diversions.h"
#include "source/calls/library.h"
#include "source/calls/placements.h"

struct address_list {
	ARRAY(uint64_t) addresses;
};

struct patch_target {
	const struct remote *remote;
	uint64_t runtime_base;
	bool silences_profiling;
	/* Only for a process that was running this code. */
	struct tracee *held;		   /* threads inside a window move to its stub */
	const struct address_list *pinned; /* sorted; a window that holds one is left alone */
	struct placements *placements;	   /* learns where the modules are */
	pid_t pid;
	struct diversions *diversions; /* learns where the callees are; or NULL */
};

/* Maps the region if it is too small, and fills it in. */
int patch_apply(struct library *library, struct known_module *module, uint64_t bias,
		const struct patch_target *target, struct rt_region *region);

enum undo_extent {
	UNDO_ALL,
	UNDO_ALL_BUT_UNWINDERS /* whose hooks are needed while a stack holds a thunk */
};

/* The stubs stay, since a thread may be in one. */
int patch_undo(const struct patch_target *target, struct rt_region *region,
	       enum undo_extent extent);

/* Maps `size` bytes of code within reach of a range. Returns the address or a negative errno. */
int64_t patch_map_near(const struct remote *remote, struct elf_range range, uint64_t size);

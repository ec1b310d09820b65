/* Puts the real return addresses back, so that a process can do without its unwinders' hooks. */
#pragma once

#include "source/calls/arena.h"
#include "source/calls/patch.h"

/* Set the first two, and leave the rest zero. It lasts over several holds of one process. */
struct scrub {
	const struct arena *arena; /* or NULL */
	pid_t pid;
	struct pid_list clean_threads;
	bool may_miss_some; /* the process has stacks that cannot all be found */
};

/*
 * The process is held, and its entries are unpatched. Returns false if a thread was left out, since
 * it is in a stub or the runtime: then let the process run, and try again.
 */
bool scrub_process(struct scrub *scrub, const struct patch_target *target,
		   const struct proc_maps *maps);
void scrub_free(struct scrub *scrub);

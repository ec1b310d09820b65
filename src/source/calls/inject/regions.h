/* Keeps the modules of one process patched. Each has a region, which holds its stubs and its log.
 */
#pragma once

#include "source/calls/inject/locked_memory.h"
#include "source/calls/inject/unpatch.h"

/* Patches the modules that are new, and forgets those that are gone. */
int regions_sync(struct library *library, struct patch_target *target,
		 const struct proc_maps *maps);

/* Returns how many patches it found, or a negative errno. */
int regions_unpatch(const struct patch_target *target, struct unpatching how);
/* The same for all of them, so that regions_sync() starts afresh. */
int regions_restore(const struct patch_target *target, const struct proc_maps *maps);
/* Switches off what only dropped functions need. In a held process, takes out their modules'
 * `idle_code` instead. */
int regions_thin(struct library *library, const struct patch_target *target,
		 const struct proc_maps *maps);

/* As unpatch_check(). */
size_t regions_check(const struct patch_target *target, uint64_t turn);

/* Appends where the runtime and the regions lie. */
void regions_list(const struct patch_target *target, struct address_ranges *list);

/* Whether a thread will go on in the runtime or a stub. */
bool regions_are_in_use(const struct patch_target *target);

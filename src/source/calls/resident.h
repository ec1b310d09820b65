/* The runtime as it lives in one process: putting it there, and keeping its modules patched. */
#pragma once

#include "source/calls/patch.h"

struct resident_options {
	bool drops_when_full, uses_vdso_clock, watches_cpu, copies_memory;
	uint64_t trigger_signals; /* the runtime handles these; bit 0 is signal 1 */
};

/* The base of the runtime whose arena has this inode, or of any runtime for inode 0; or 0. */
uint64_t resident_locate(const struct proc_maps *maps, uint64_t arena_inode);

/* Maps and fills in a new runtime. Returns its base or a negative errno. */
int64_t resident_install(struct tracee *tracee, const struct proc_maps *maps);
void resident_uninstall(const struct remote *remote, uint64_t base);

/* Whether the runtime at `base` is this build's. */
bool resident_is_ours(const struct remote *remote, uint64_t base);

/* Gives the runtime a new arena. Returns the recorder's descriptor for it or a negative errno. */
int resident_map_arena(struct tracee *tracee, uint64_t base);

/* Sets the runtime up for a new recording. */
int resident_configure(const struct remote *remote, uint64_t base, const struct proc_maps *maps,
		       const struct resident_options *options);

/* Returns whether there are now more thunks than before. */
bool resident_add_thunks(const struct remote *remote, uint64_t base, bool is_probed);

/* Patches the modules that are new, and forgets those that are gone. */
int resident_sync(struct library *library, struct patch_target *target,
		  const struct proc_maps *maps);

bool resident_is_patched(const struct remote *remote, uint64_t base);
/* Puts the code of every module back as it was. */
int resident_unpatch(const struct patch_target *target, const struct proc_maps *maps,
		     enum undo_extent extent);

/* The return address that a thunk stands for, or 0 if the address lies in none. */
uint64_t resident_behind_thunk(const struct remote *remote, uint64_t base, uint64_t address);
/* With `has`, notes that some cannot be found. Returns whether any recording has noted that. */
bool resident_has_hidden_thunks(const struct remote *remote, uint64_t base, bool has);

/* Whether any of the addresses lies in the runtime or a stub. */
bool resident_holds_any(const struct remote *remote, uint64_t base,
			const struct address_list *places);
/* Whether a held thread is running the runtime or a stub. */
bool resident_is_running(const struct tracee *tracee, uint64_t base);

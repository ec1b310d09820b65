/*
 * Takes weft's patches out when something else changes a traced process's code: the program itself,
 * a debugger or a uprobe.
 */
#pragma once

#include "source/calls/calls_state.h"
#include "source/calls/inject/patch.h"

/* The program is about to drop or rewrite these pages. */
void sharing_give_way(struct calls *calls, struct arena *arena, const struct patch_target *asker,
		      struct elf_range range);

/* Looks for debuggers, uprobes and lost patches, if that is due. */
void sharing_watch(struct calls *calls);
bool sharing_is_debugged(const struct calls *calls, pid_t pid);

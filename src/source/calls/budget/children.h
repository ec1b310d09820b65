/*
 * Decides when to patch the programs that the targets run. Most are short, and would wait longer
 * for their patches than they run. Until a process is patched, its samples and syscalls tell of it.
 */
#pragma once

#include "source/calls/calls_state.h"

/* Takes a process that is held after an exec. Returns whether it is to go on unpatched for now. */
bool children_put_off(struct calls *calls, pid_t pid);
/* Finds the processes that those have started, and attaches to each that has run long enough. */
void children_tend(struct calls *calls, uint64_t now_ns);
/* Records those that are still waiting as lost, and frees. */
void children_finish(struct calls *calls);

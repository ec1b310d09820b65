/* Gets the runtime into a process, at exec or at attach, and takes its patches out again. */
#pragma once

#include "source/calls/calls_state.h"

/* If the process cannot be traced, records why. */
int calls_enter(struct calls *calls, const struct source_process *process, struct error *error);
/* Closes the frames of the program that a process ran before its exec. */
void calls_end_program(struct calls *calls, pid_t pid);
/* Restores the code of every process that is still running. */
void calls_detach(struct calls *calls);

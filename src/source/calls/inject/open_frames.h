/* Finds the calls that are open in a held process. */
#pragma once

#include "kernel/tracee.h"
#include "source/calls/read/arena.h"

/* The unwind tables of a process's modules. Read them before holding it, to keep the pause short.
 */
struct unwind_tables;

struct unwind_tables *unwind_tables_read(struct library *library, pid_t pid,
					 const struct proc_maps *maps);
void unwind_tables_destroy(struct unwind_tables *tables);

/* Gives each thread's open frames of traced functions to the arena. */
void open_frames_find(const struct unwind_tables *tables, const struct tracee *tracee, pid_t pid,
		      struct arena *arena);

/* What the stacks of a held process say: which calls are open, and where threads may return to. */
#pragma once

#include "source/calls/arena.h"
#include "source/calls/patch.h"

/* The unwind tables of a process's modules. Read them before holding it, to keep the pause short.
 */
struct unwind_tables;

struct unwind_tables *unwind_tables_read(struct library *library, pid_t pid,
					 const struct proc_maps *maps);
void unwind_tables_destroy(struct unwind_tables *tables);

/*
 * Gives each thread's open frames of traced functions to the arena, and lists the addresses that
 * its signal handlers will return to.
 */
void open_frames_find(const struct unwind_tables *tables, const struct tracee *tracee, pid_t pid,
		      uint64_t runtime_base, struct arena *arena, struct address_list *pinned);
/* Adds only the second, for one thread. */
void open_frames_find_interrupted(const struct remote *remote, uint64_t stack_pointer,
				  struct address_list *pinned);

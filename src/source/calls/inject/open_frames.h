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

struct open_frame {
	pid_t tid;
	uint32_t callee;
	uint64_t slot;
};

struct open_frames {
	ARRAY(struct open_frame) all; /* each thread's, outermost first */
	pid_t pid;
	struct arena *arena;
};

/* Those of traced functions. Find them before patching moves a thread into a stub. */
struct open_frames open_frames_find(const struct unwind_tables *tables,
				    const struct tracee *tracee);
/* Empties them. They begin now, so give them when the process is about to go on. */
void open_frames_give(struct open_frames *frames);

/* The arenas of a recording and what they share, for the parts that read or change processes. */
#pragma once

#include <linux/futex.h>

#include "source/calls/inject/resident.h"
#include "source/calls/read/arena.h"
#include "source/calls/read/budget.h"
#include "source/source.h"

struct calls {
	const struct source_context *context;
	struct library library;
	struct resident_options resident;
	struct tick_clock clock;
	struct nest_context nesting; /* what each arena starts with */
	uint64_t caught_up_ns;
	ARRAY(struct arena *) arenas;
	struct robust_list_head robust;
	struct budget budget;
	struct {
		struct map stopped; /* by pid: the processes that another tracer has */
		uint64_t due_ns, turn;
	} sharing;
	pid_t stopping_pid; /* the process that is being held, or 0 */
	/* Runs until it has stopped. An answer may have to hold another process in turn. */
	void (*serve_others)(void *calls);
	bool has_told_refusal;
	bool has_lingering; /* dropped functions whose exits are still patched */
};

/* Returns whether more is likely to be waiting. */
bool calls_read_rings(struct calls *calls, uint64_t until_ns);

/* Reads the rings at least up to a time that has passed. */
void calls_catch_up(struct calls *calls, uint64_t time_ns);

/* Takes the descriptor. */
int calls_add_arena(struct calls *calls, int fd, pid_t pid, struct arena **out);
void calls_remove_arena(struct calls *calls, size_t index);

/* What heap.c shares with the readers of its threads. */
#pragma once

#include "event/clock.h"
#include "source/heap/ledger.h"
#include "source/heap/unwind_rules.h"

struct heap {
	pid_t pid; /* these two are as in struct heap_options */
	bool keeps_threads_apart;
	struct map chosen; /* allocators, by plan_name_key() of the name that their plan has */
	struct ledger ledger;
	struct unwind_rules *rules; /* NULL until a thread comes */
	struct map memories;	    /* by the arena and the ring's memory_id */
	struct map memories_by_pid; /* that each process has had to itself last */
	/* For each thread, the time up to which its ring has been read. */
	ARRAY(const uint64_t *) read_ticks;
	uint64_t settled_ticks;
	struct tick_clock clock; /* as it was when a ring was last read */
	bool has_allocator, has_unpatched;
};

/* The blocks that are live in each process, with the stacks that allocated them. */
#pragma once

#include "base/map.h"
#include "pipeline/reorder.h"
#include "source/heap/allocators.h"

enum {
	LEDGER_BLOCK_LIMIT = 1 << 26
};

/* One allocator with one stack. It lasts while a block, a change or an open call refers to it. */
struct heap_origin {
	const struct allocator *allocator;
	uint64_t key, references;
	uint64_t bytes, blocks; /* for ledger_sum() */
	uint32_t tid;		/* or 0 */
	uint32_t frame_count;
	uint32_t frames[]; /* ids, innermost first */
};

/* The heap of the tasks that share memory. */
struct heap_memory {
	struct map blocks; /* by address */
};

enum heap_change_kind {
	HEAP_ALLOCATE,
	HEAP_FREE,
	HEAP_RETRACT,  /* the block was only a part of an outer call's work */
	HEAP_FREE_ALL, /* as an exec does */
};

struct heap_change {
	struct heap_memory *memory;
	enum heap_change_kind kind;
	uint64_t address;
	/* When a block was allocated. For the others, a later block at the address is left alone.
	 */
	uint64_t ticks;
	uint64_t bytes;
	struct heap_origin *origin; /* the change takes this reference */
};

/* All zeroes is empty. */
struct ledger {
	struct reorder queue;
	struct map origins;
	ARRAY(struct heap_memory *) memories;
	uint64_t allocations, frees, live_blocks;
	uint64_t excess_blocks; /* that found no room */
};

struct heap_memory *ledger_add_memory(struct ledger *ledger);

/* Returns a new reference. The frames are 32-bit ids, which zeroes may follow. */
struct heap_origin *ledger_origin(struct ledger *ledger, const struct allocator *allocator,
				  uint32_t tid, struct cursor frames);
/* Accepts NULL. */
void ledger_release_origin(struct ledger *ledger, struct heap_origin *origin);

/* Changes wait, until all those of other threads that came before them are known. */
void ledger_queue(struct ledger *ledger, uint64_t ticks, const struct heap_change *change);
void ledger_apply(struct ledger *ledger, uint64_t until_ticks);

/* Sets each origin's bytes and blocks, from the live blocks that were allocated up to a time. */
void ledger_sum(struct ledger *ledger, uint64_t until_ticks);
void ledger_free(struct ledger *ledger);

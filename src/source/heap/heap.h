/*
 * Follows the allocators of the traced processes, and knows which blocks are live.
 *
 * The allocators are patched like any function. An entry brings its arguments and its whole stack
 * (runtime/heap.c), and a return brings the block. heap_thread.c turns one thread's calls into
 * changes, and the ledger applies those of all threads in time order. A block counts as freed from
 * the start of that call, and as allocated from the end of that one. So the order is right even if
 * another thread gets the same address at once.
 */
#pragma once

#include <sys/types.h>

#include "event/event.h"
#include "source/calls/plan/plan.h"
#include "source/heap/allocators.h"

struct heap;

/* The live blocks of one allocator and one stack. */
struct heap_survivors {
	const char *allocator;
	uint32_t tid; /* 0 unless threads are kept apart */
	uint64_t bytes, blocks;
	struct value stack; /* as in event/stack.h; it lasts for the visit */
};

struct heap_counts {
	uint64_t allocations, frees;
	bool is_incomplete; /* for a reason that no loss event gives */
};

struct heap_options {
	pid_t pid; /* of the process to attach to; or 0 */
	bool keeps_threads_apart;
};

/* Put it in a struct choice to start it. It must outlast the source of calls. */
struct heap *heap_create(const struct heap_options *options);
void heap_destroy(struct heap *heap);

/* Whether a library may define an allocator. */
bool heap_wants_module(struct heap *heap, const char *path, const char *soname);
bool heap_wants_function(struct heap *heap, const struct plan *plan,
			 const struct planned_function *function);
/* Of a function that it has wanted; or NULL. */
const struct allocator *heap_allocator_named(const struct heap *heap, const char *name);

/* Applies the changes whose order is certain. Between two calls, all rings must have been read. */
void heap_settle(struct heap *heap);
/* Applies all changes, once the rings are closed, and tells what was missed. */
void heap_finish(struct heap *heap);

struct heap_counts heap_counts(const struct heap *heap);
/* Visits the blocks that were allocated up to a time. */
void heap_each_survivor(struct heap *heap, uint64_t until_ns,
			void (*visit)(void *context, const struct heap_survivors *survivors),
			void *context);

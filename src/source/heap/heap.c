#include "source/heap/heap.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "event/catalog.h"
#include "kernel/proc.h"
#include "source/heap/heap_state.h"

enum {
	TINY_FUNCTION_BYTES = 8
};

struct heap *heap_create(const struct heap_options *options)
{
	return memory_copy(&(struct heap){ options->pid, options->keeps_threads_apart },
			   sizeof(struct heap));
}

void heap_destroy(struct heap *heap)
{
	if (!heap)
		return;
	ledger_free(&heap->ledger);
	unwind_rules_destroy(heap->rules);
	map_free(&heap->memories, NULL);
	map_free(&heap->memories_by_pid, NULL);
	map_free(&heap->chosen, NULL);
	free(heap->read_ticks.items);
	free(heap);
}

static void note_allocator(void *has_found, const struct elf_symbol *symbol)
{
	*(bool *)has_found |=
		symbol->is_defined && symbol->is_function && allocator_find(symbol->name);
}

/* A linker may fold unrelated functions that do next to nothing, so a tiny one's aliases do not
 * count. */
static const struct allocator *allocator_of(const struct planned_function *function)
{
	const struct allocator *allocator = allocator_find(function->name);

	if (!function->aliases || function->size <= TINY_FUNCTION_BYTES)
		return allocator;

	SCOPED char *aliases = string_copy(function->aliases);

	for (char *rest = aliases; !allocator && rest;)
		allocator = allocator_find(strsep(&rest, ALIAS_SEPARATOR));
	return allocator;
}

/* Planning a large library takes seconds. One that cannot be found by its path is planned anyway.
 */
bool heap_wants_module(struct heap *heap, const char *path, const char *soname)
{
	const int fd = proc_open_mapped(heap->pid ? heap->pid : getpid(),
					&(struct mapping){ .path = path });
	struct elf_file *file = NULL;

	if (fd < 0 || elf_file_open(fd, &file) < 0)
		return true;

	bool is_wanted = strcmp(elf_file_layout(file)->soname, soname) != 0;

	elf_file_each_symbol(file, note_allocator, &is_wanted);
	elf_file_close(file);
	return is_wanted;
}

bool heap_wants_function(struct heap *heap, const struct plan *plan,
			 const struct planned_function *function)
{
	const struct allocator *allocator = allocator_of(function);

	/* glibc's loader has its own functions of these names, which pass calls on to libc's. */
	if (!allocator || text_starts_with(plan->soname, "ld-linux"))
		return false;
	heap->has_allocator = true;
	if (function->refusal) {
		SCOPED char *path = text_escaped(plan->path);

		notice("cannot follow %s in %s: %s", allocator->name, path, function->refusal);
		heap->has_unpatched = true;
		return false;
	}
	map_put(&heap->chosen, plan_name_key(function->name), (void *)allocator);
	return true;
}

const struct allocator *heap_allocator_named(const struct heap *heap, const char *name)
{
	return name ? map_get(&heap->chosen, plan_name_key(name)) : NULL;
}

/*
 * A new thread's ring is found only in the next round of reading. So a time is safe once the
 * threads of two successive rounds have all been read up to it.
 */
void heap_settle(struct heap *heap)
{
	uint64_t ticks = heap->clock.latest.ticks;

	ARRAY_EACH(read, heap->read_ticks)
		ticks = MIN(ticks, **read);
	ledger_apply(&heap->ledger, MIN(ticks, heap->settled_ticks));
	heap->settled_ticks = ticks;
}

void heap_finish(struct heap *heap)
{
	ledger_apply(&heap->ledger, UINT64_MAX);
	if (heap->ledger.excess_blocks)
		notice("left out %" PRIu64
		       " allocations: the table of live blocks holds at most %d",
		       heap->ledger.excess_blocks, LEDGER_BLOCK_LIMIT);
	if (!heap->has_allocator)
		notice("found no allocator to follow (a static program needs its symbols; for an "
		       "allocator of its own, use --alloc and --free)");
}

struct heap_counts heap_counts(const struct heap *heap)
{
	return (struct heap_counts){ .allocations = heap->ledger.allocations,
				     .frees = heap->ledger.frees,
				     .is_incomplete =
					     heap->has_unpatched || heap->ledger.excess_blocks };
}

static uint64_t ticks_at(const struct tick_clock *clock, uint64_t time_ns)
{
	if (time_ns >= clock->latest.ns || !clock->ns_per_tick)
		return UINT64_MAX;

	const unsigned __int128 ago =
		((unsigned __int128)(clock->latest.ns - time_ns) << 32) / clock->ns_per_tick;

	return ago < clock->latest.ticks ? clock->latest.ticks - (uint64_t)ago : 0;
}

void heap_each_survivor(struct heap *heap, uint64_t until_ns,
			void (*visit)(void *context, const struct heap_survivors *survivors),
			void *context)
{
	SCOPED struct buffer stack = { 0 };

	ledger_sum(&heap->ledger, ticks_at(&heap->clock, until_ns));
	MAP_EACH(const struct heap_origin, origin, heap->ledger.origins) {
		if (!origin->blocks)
			continue;
		stack.size = 0;
		for (uint32_t i = 0; i < origin->frame_count; i++)
			unwind_rules_put_frame(heap->rules, origin->frames[i], &stack);
		visit(context, &(struct heap_survivors){
				       .allocator = origin->allocator->name,
				       .tid = origin->tid,
				       .bytes = origin->bytes,
				       .blocks = origin->blocks,
				       .stack = { stack.size, (const char *)stack.data } });
	}
}

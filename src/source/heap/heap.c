#include <inttypes.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/error.h"
#include "base/text.h"
#include "kernel/proc.h"
#include "source/heap/heap_state.h"

enum {
	TINY_FUNCTION_BYTES = 8
};

struct search {
	struct heap *heap;
	const char *build_id;
	bool has_found;
};

struct heap *heap_create(const struct heap_options *options)
{
	return memory_copy(&(struct heap){ .options = *options }, sizeof(struct heap));
}

void heap_destroy(struct heap *heap)
{
	if (!heap)
		return;
	ledger_free(&heap->ledger);
	unwind_rules_destroy(heap->rules);
	map_free(&heap->memories, NULL);
	map_free(&heap->memories_by_pid, NULL);
	map_free(&heap->aliases, NULL);
	map_free(&heap->chosen, NULL);
	free(heap->read_ticks.items);
	free(heap);
}

static uint64_t place_key(const char *build_id, uint64_t address)
{
	return XXH3_64bits_withSeed(build_id, strlen(build_id), address);
}

/*
 * A plan knows one name for each function, which may be an allocator's private one. But a linker
 * may fold unrelated functions that do next to nothing, so a tiny one gets no alias.
 */
static void note_allocator(void *context, const struct elf_symbol *symbol)
{
	struct search *search = context;
	const struct allocator *allocator =
		symbol->is_defined && symbol->is_function ? allocator_find(symbol->name) : NULL;

	search->has_found |= allocator != NULL;
	if (allocator && search->build_id[0] && symbol->size > TINY_FUNCTION_BYTES)
		map_put(&search->heap->aliases, place_key(search->build_id, symbol->address),
			(void *)allocator);
}

/* Planning a large library takes seconds. One that cannot be found by its path is planned anyway.
 */
bool heap_wants_module(struct heap *heap, const char *path, const char *soname)
{
	const int fd = proc_open_mapped(heap->options.pid ? heap->options.pid : getpid(),
					&(struct mapping){ .path = path });
	struct elf_file *file = NULL;

	if (fd < 0 || elf_file_open(fd, &file) < 0)
		return true;

	struct search search = { .heap = heap, .build_id = elf_file_build_id(file) };
	const bool is_another = strcmp(elf_file_layout(file)->soname, soname) != 0;

	elf_file_each_symbol(file, note_allocator, &search);
	elf_file_close(file);
	return search.has_found || is_another;
}

bool heap_wants_function(struct heap *heap, const struct plan *plan,
			 const struct planned_function *function)
{
	const struct allocator *allocator = allocator_find(function->name);

	if (!allocator && function->name)
		allocator = map_get(&heap->aliases, place_key(plan->build_id, function->address));
	/* glibc's loader has its own functions of these names, which pass calls on to libc's. */
	if (!allocator || text_starts_with(plan->soname, "ld-linux"))
		return false;
	heap->has_allocator = true;
	if (function->refusal) {
		char *path = text_escaped(plan->path);

		notice("cannot follow %s in %s: %s", allocator->name, path, function->refusal);
		heap->has_unpatched = true;
		free(path);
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
	const struct heap_origin *origin;
	struct buffer stack = { 0 };

	ledger_sum(&heap->ledger, ticks_at(&heap->clock, until_ns));
	for (size_t at = 0; (origin = map_next(&heap->ledger.origins, &at)); stack.size = 0) {
		if (!origin->blocks)
			continue;
		for (uint32_t i = 0; i < origin->frame_count; i++)
			unwind_rules_put_frame(heap->rules, origin->frames[i], &stack);
		visit(context, &(struct heap_survivors){
				       .allocator = origin->allocator->name,
				       .tid = origin->tid,
				       .bytes = origin->bytes,
				       .blocks = origin->blocks,
				       .stack = { stack.size, (const char *)stack.data } });
	}
	buffer_free(&stack);
}

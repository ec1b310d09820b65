#include "source/heap/ledger.h"

#include <xxhash.h>

struct block {
	uint64_t bytes, ticks;
	struct heap_origin *origin;
};

struct heap_memory *ledger_add_memory(struct ledger *ledger)
{
	struct heap_memory *memory = memory_zeroed(1, sizeof(*memory));

	ARRAY_PUSH(ledger->memories, memory);
	return memory;
}

static void forget_block(struct ledger *ledger, struct block *block)
{
	ledger_release_origin(ledger, block->origin);
	ledger->live_blocks--;
	free(block);
}

static void free_all(struct ledger *ledger, struct heap_memory *memory)
{
	ledger->frees += memory->blocks.count;
	MAP_EACH(struct block, block, memory->blocks)
		forget_block(ledger, block);
	map_free(&memory->blocks, NULL);
}

struct heap_origin *ledger_origin(struct ledger *ledger, const struct allocator *allocator,
				  uint32_t tid, struct cursor frames)
{
	const size_t size = cursor_left(&frames);
	const uint64_t key =
		XXH3_64bits_withSeed(frames.at, size, (uintptr_t)allocator ^ (uint64_t)tid << 40);
	struct heap_origin *origin = map_get(&ledger->origins, key);

	if (!origin) {
		origin = memory_zeroed(1, sizeof(*origin) + size);
		*origin = (struct heap_origin){ .allocator = allocator, .key = key, .tid = tid };
		for (uint32_t id; (id = (uint32_t)cursor_unsigned(&frames, sizeof(id)));)
			origin->frames[origin->frame_count++] = id;
		map_put(&ledger->origins, key, origin);
	}
	origin->references++;
	return origin;
}

void ledger_release_origin(struct ledger *ledger, struct heap_origin *origin)
{
	if (origin && !--origin->references)
		free(map_remove(&ledger->origins, origin->key));
}

void ledger_queue(struct ledger *ledger, uint64_t ticks, const struct heap_change *change)
{
	reorder_add(&ledger->queue, ticks, 0, change, sizeof(*change));
}

static void allocate(struct ledger *ledger, const struct heap_change *change)
{
	const struct block block = { change->bytes, change->ticks, change->origin };

	if (ledger->live_blocks == LEDGER_BLOCK_LIMIT) {
		ledger->excess_blocks++;
		ledger_release_origin(ledger, change->origin);
		return;
	}
	ledger->allocations++;
	ledger->live_blocks++;
	map_put(&change->memory->blocks, change->address, memory_copy(&block, sizeof(block)));
}

/*
 * A free of an unknown block is of one from before an attach or a fork. An allocation at a live
 * address shows that the old block is gone, as when another thread's realloc has yet to return.
 */
static void apply(void *context, uint64_t ticks, uint32_t cpu, struct cursor record)
{
	struct ledger *ledger = context;
	struct heap_change change;

	(void)ticks, (void)cpu;
	memcpy(&change, record.at, sizeof(change));

	struct block *old = map_get(&change.memory->blocks, change.address);

	if (old && (change.kind == HEAP_ALLOCATE || old->ticks <= change.ticks)) {
		ledger->frees += change.kind != HEAP_RETRACT;
		ledger->allocations -= change.kind == HEAP_RETRACT;
		forget_block(ledger, map_remove(&change.memory->blocks, change.address));
	}
	if (change.kind == HEAP_ALLOCATE)
		allocate(ledger, &change);
	else if (change.kind == HEAP_FREE_ALL)
		free_all(ledger, change.memory);
}

void ledger_apply(struct ledger *ledger, uint64_t until_ticks)
{
	reorder_release(&ledger->queue, until_ticks, apply, ledger);
}

void ledger_sum(struct ledger *ledger, uint64_t until_ticks)
{
	MAP_EACH(struct heap_origin, origin, ledger->origins)
		origin->bytes = origin->blocks = 0;
	ARRAY_EACH(memory, ledger->memories) {
		MAP_EACH(const struct block, block, (*memory)->blocks) {
			block->origin->bytes += block->ticks <= until_ticks ? block->bytes : 0;
			block->origin->blocks += block->ticks <= until_ticks;
		}
	}
}

void ledger_free(struct ledger *ledger)
{
	ARRAY_EACH(memory, ledger->memories) {
		map_free(&(*memory)->blocks, free);
		free(*memory);
	}
	free(ledger->memories.items);
	map_free(&ledger->origins, free);
	reorder_free(&ledger->queue);
}

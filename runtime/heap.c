/*
 * What only the calls of allocators need: the caller's whole stack, and a result that is stored
 * through a pointer.
 *
 * The thread unwinds its own stack, but reads no unwind table. The first time that it meets a
 * return address, it asks the recorder for a rule of one word, and caches that in the state.
 */
#include "runtime.h"
#include "stack_walk.h"

enum {
	IDS_PER_CELL = RT_DATA_BYTES / sizeof(uint32_t)
};

/*
 * Threads share the cache with no lock. An entry's check is made from its address and its rule, so
 * a half-written entry matches nothing. Nor does one of an earlier recording, or one from before a
 * library was unloaded.
 */
static union rt_unwind_rule rule_at(const struct rt_thread *thread, uint64_t address)
{
	const uint64_t unloads = LOAD(rt_state.unloads),
		       epoch = (unloads << 20 | rt_state.settings.generation) + 1,
		       key = address ^ epoch * GOLDEN_RATIO;
	struct rt_cached_rule *set =
		rt_state.rules[address * GOLDEN_RATIO >> (64 - RT_RULE_SET_SHIFT)];
	size_t way = 0;

	for (uint64_t bits; way < RT_RULE_WAYS && LOAD(set[way].check); way++)
		if (bits = LOAD(set[way].rule), (LOAD(set[way].check) ^ bits) == key)
			return (union rt_unwind_rule){ bits };

	const union rt_unwind_rule rule = recorder_ask_rule(thread, address, unloads);

	if (way == RT_RULE_WAYS)
		way = (thread->head * GOLDEN_RATIO >> 32) % RT_RULE_WAYS;
	STORE(set[way].rule, rule.bits);
	STORE(set[way].check, key ^ rule.bits);
	return rule;
}

uint32_t heap_put_stack(struct rt_thread *thread, uint32_t place, const struct rt_frame *frame)
{
	struct walk walk = walk_from(frame, machine_slot(frame));
	uint32_t depth = 0;

	if (!rt_state.settings.follows_heap)
		rt_state.settings.follows_heap = 1;
	place = cells_put_word(cells_of(thread), place, machine_return_address(frame));
	for (bool goes_on = true; goes_on;) {
		uint32_t ids[IDS_PER_CELL] = { 0 };

		for (size_t i = 0; i < IDS_PER_CELL && goes_on; i++) {
			const union rt_unwind_rule rule =
				depth++ < RT_STACK_DEPTH_LIMIT
					? rule_at(thread, walk.address)
					: (union rt_unwind_rule){ .id = RT_FRAME_ID_CUT };

			ids[i] = rule.id;
			goes_on = walk_to_caller(&walk, rule);
		}
		if (ids[0])
			cells_put(cells_of(thread), RT_KIND_NOTE | RT_NOTE_DATA | place++,
				  (uint64_t)ids[1] << 32 | ids[0], ids[2]);
	}
	return place;
}

void heap_put_block(struct rt_thread *thread, uint32_t place, const struct rt_frame *frame)
{
	const uint64_t *slot = machine_slot(frame);
	struct rt_ring *ring = thread->ring;

	place = cells_put_word(cells_of(thread), place, machine_return_address(frame));
	if (ring->result_slot == (uint64_t)slot) {
		const uint64_t address = ring->result_place;
		uint64_t block = 0;

		ring->result_slot = 0;
		if (!(uint32_t)frame->result && can_read_word(address))
			__builtin_memcpy(&block, (const void *)address, sizeof(block));
		cells_put_word(cells_of(thread), place, block);
	}
	/* Another thread may just have freed this block, and that must have the earlier time. */
	machine_finish_loads();
}

/* glibc's calloc ends in a jump to memset, whose first argument is the block. */
void heap_put_jump(struct rt_thread *thread, const struct rt_frame *frame)
{
	cells_put_word(cells_of(thread),
		       cells_put_word(cells_of(thread), 0, machine_argument(frame, 0)),
		       machine_argument(frame, 1));
	machine_finish_loads();
}

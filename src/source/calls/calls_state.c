#include "source/calls/calls_state.h"

#include <unistd.h>

enum {
	BUSY_BYTES = RT_RING_BYTES / 8
};

int calls_add_arena(struct calls *calls, int fd, pid_t pid, struct arena **out)
{
	const int result = fd < 0 ? fd : arena_create(fd, pid, &calls->nesting, &calls->clock, out);

	if (result < 0)
		return result;

	struct robust_list *entry = (struct robust_list *)arena_robust_entry(*out);

	entry->next = calls->robust.list.next;
	__atomic_store_n(&calls->robust.list.next, entry, __ATOMIC_RELEASE);
	__atomic_store_n(&(*out)->control->owner, (uint32_t)gettid(), __ATOMIC_RELEASE);
	ARRAY_PUSH(calls->arenas, *out);
	return 0;
}

void calls_remove_arena(struct calls *calls, size_t index)
{
	struct arena *arena = calls->arenas.items[index];
	const struct robust_list *entry = (struct robust_list *)arena_robust_entry(arena);
	struct robust_list *before = &calls->robust.list;

	__atomic_store_n(&arena->control->owner, 0, __ATOMIC_SEQ_CST);
	while (before->next != entry)
		before = before->next;
	before->next = entry->next;
	calls->arenas.items[index] = calls->arenas.items[--calls->arenas.count];
	calls->context->held_ns +=
		(uint64_t)((__int128)__atomic_load_n(&arena->control->waited, __ATOMIC_RELAXED) *
				   calls->clock.ns_per_tick >>
			   32);
	placements_retire_own(&arena->nesting.placements, &calls->ended_code);
	arena_destroy(arena);
}

uint64_t calls_origin_of(const void *context, uint64_t address)
{
	const struct calls *calls = context;
	uint64_t origin = address;

	for (size_t i = 0; origin == address && i < calls->arenas.count; i++)
		origin = own_code_origin(&calls->arenas.items[i]->nesting.placements.own, address);
	return origin == address ? own_code_origin(&calls->ended_code, address) : origin;
}

/* One thread's trigger switches tracing for all, so their cells are then taken in time order. */
static uint64_t drain_in_order(struct calls *calls, uint64_t until_ns)
{
	for (uint64_t total = 0, bytes = 0;; total += bytes) {
		uint64_t first_ns = UINT64_MAX, second_ns = until_ns;

		struct ring *first = NULL;

		ARRAY_EACH(arena, calls->arenas) {
			arena_adopt_rings(*arena);
			ARRAY_EACH(ring, (*arena)->rings) {
				const uint64_t next_ns = ring_next_ns(*ring);

				if ((*arena)->nesting.stopped_ns &&
				    next_ns > (*arena)->nesting.stopped_ns)
					continue;
				second_ns = MIN(second_ns, MAX(first_ns, next_ns));
				if (next_ns < first_ns)
					first_ns = next_ns, first = *ring;
			}
		}
		if (!first || !(bytes = ring_drain(first, second_ns, false)))
			return total;
	}
}

bool calls_read_rings(struct calls *calls, uint64_t until_ns)
{
	bool is_busy = false;

	tick_clock_update(&calls->clock);
	if (calls->nesting.rules->switches) {
		until_ns = MIN(until_ns, calls->clock.latest.ns);
		is_busy = drain_in_order(calls, until_ns) >= BUSY_BYTES;
	}
	ARRAY_EACH(arena, calls->arenas)
		is_busy |= arena_drain(*arena, until_ns) >= BUSY_BYTES;
	return is_busy;
}

void calls_catch_up(struct calls *calls, uint64_t time_ns)
{
	if (time_ns <= calls->caught_up_ns)
		return;
	calls->caught_up_ns = clock_now_ns();
	calls_read_rings(calls, calls->caught_up_ns);
}

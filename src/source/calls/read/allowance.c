/*
 * A ring's page is charged to the cgroup of whoever touches it first. Under a memory limit each
 * ring has a bound, past which its thread enters no call, and it gives back its pages once they are
 * read. So it holds only the window between the two.
 *
 * Half of the program's share is split evenly into windows. The other half lets the busiest rings
 * go unbounded, since taking new pages all the time is slow. A recorder in another cgroup widens a
 * busy ring's window further, by allocating the pages before the thread comes to them.
 */
#include "source/calls/read/allowance.h"

#include <unistd.h>

#include "base/duration.h"
#include "base/page.h"

#define FIND_NS NS_PER_S
#define READ_NS (10 * NS_PER_MS)
#define LEAST_WINDOW_BYTES (2 * page_bytes())

enum {
	WIDEST_PAID_BYTES = RT_RING_BYTES / 2,
	MOST_PAID_BYTES = 256 << 20,
	/* Threads often start together. */
	NEWCOMERS = 16
};

void allowance_update(struct allowance *allowance, pid_t pid, uint64_t now_ns)
{
	if (now_ns >= allowance->find_ns) {
		allowance->find_ns = now_ns + FIND_NS;
		memory_limits_find(&allowance->program, pid);
		if (allowance->program.levels.count)
			memory_limits_find(&allowance->recorder, getpid());
	}
	if (now_ns < allowance->read_ns)
		return;
	allowance->read_ns = now_ns + READ_NS;
	allowance->program_bytes = UINT64_MAX;
	allowance->paid_bytes = 0;
	if (!allowance->program.levels.count)
		return;
	allowance->program_bytes = memory_room_share_bytes(memory_limits_room(&allowance->program));
	if (memory_limits_overlap(&allowance->program, &allowance->recorder))
		return;

	const uint64_t own_bytes =
		memory_room_share_bytes(memory_limits_room(&allowance->recorder));

	allowance->paid_bytes = MIN(own_bytes, MOST_PAID_BYTES);
}

static uint64_t even_window_bytes(const struct allowance *allowance, size_t count)
{
	return MAX(allowance->program_bytes / 2 / count, LEAST_WINDOW_BYTES);
}

uint32_t allowance_first_bytes(const struct allowance *allowance, size_t ring_count)
{
	const uint64_t bytes = even_window_bytes(allowance, ring_count + NEWCOMERS);

	return bytes < RT_RING_BYTES ? (uint32_t)bytes : 0;
}

/* It doubles each time that the thread has written half of it. */
static void note_demand(struct ring *ring)
{
	if (ring->position - ring->demand_position <
	    MAX(ring->demand_bytes, LEAST_WINDOW_BYTES) / 2)
		return;
	ring->demand_position = ring->position;
	ring->demand_bytes = MIN(2 * MAX(ring->demand_bytes, LEAST_WINDOW_BYTES), RT_RING_BYTES);
}

void allowance_grant(const struct allowance *allowance, struct ring *const *rings, size_t count)
{
	uint64_t places = allowance->program_bytes / 2 / RT_RING_BYTES;

	for (size_t i = 0; i < count; i++) {
		rings[i]->is_exempt = rings[i]->is_exempt && places;
		places -= rings[i]->is_exempt;
	}
	for (size_t i = 0; i < count; i++) {
		struct ring *ring = rings[i];
		const uint64_t even_bytes = even_window_bytes(allowance, count);

		note_demand(ring);
		if (!ring->is_exempt && ring->demand_bytes == RT_RING_BYTES && places) {
			ring->is_exempt = true;
			places--;
		}

		const uint64_t paid_bytes = MIN(MIN(ring->demand_bytes, WIDEST_PAID_BYTES),
						allowance->paid_bytes / count);

		if (ring->is_exempt || even_bytes >= RT_RING_BYTES)
			ring_set_window(ring, 0, false);
		else
			ring_set_window(ring, MAX(even_bytes, paid_bytes), paid_bytes > even_bytes);
	}
}

void allowance_free(struct allowance *allowance)
{
	memory_limits_free(&allowance->program);
	memory_limits_free(&allowance->recorder);
}

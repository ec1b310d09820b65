#include "source/calls/ring.h"

#include <fcntl.h>

#include "base/duration.h"
#include "kernel/futex.h"

enum {
	/* The tail is published in these steps, after any discarding of what lies behind it. */
	GRANULE_BYTES = 128 * 1024,
	/* Signal handlers can interrupt hooks this many deep. */
	HOLE_RUN_LIMIT = 8,
};

/* A ring that takes longer to fill a granule is not worth its memory. */
#define SLOW_GRANULE_NS (50 * NS_PER_MS)
#define HOLE_PATIENCE_NS (100 * NS_PER_MS)

uint64_t ring_file_offset(uint32_t index)
{
	return RT_CONTROL_BYTES + (uint64_t)index * RT_RING_BYTES;
}

void ring_discard(const struct arena *arena, uint32_t index, uint64_t offset, uint64_t size)
{
	fallocate(arena->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
		  (off_t)(ring_file_offset(index) + offset), (off_t)size);
}

static const struct cell *cell_at(const struct ring *ring, uint64_t position)
{
	return &ring->cells[position % RT_RING_BYTES / RT_CELL_BYTES];
}

static uint8_t lap_at(uint64_t position)
{
	return (uint8_t)(position >> RT_RING_SHIFT);
}

static bool is_written(const struct ring *ring, uint64_t position)
{
	return cell_is_written(__atomic_load_n(&cell_at(ring, position)->high, __ATOMIC_ACQUIRE),
			       lap_at(position));
}

static uint64_t time_at(const struct arena *arena, const struct ring *ring, uint64_t position)
{
	const struct cell *cell = cell_at(ring, position);

	return cell_is_data(cell->high) ? ring->nester->now_ns
					: nest_time_ns(&arena->nesting, cell->low);
}

uint64_t ring_next_ns(const struct arena *arena, const struct ring *ring)
{
	return is_written(ring, ring->position) ? time_at(arena, ring, ring->position) : UINT64_MAX;
}

/*
 * A hole is a cell that a hook reserved just before a signal arrived. It is filled when the handler
 * returns, and never if the handler jumps away.
 */
static bool pass_hole(struct arena *arena, struct ring *ring, bool is_final)
{
	uint64_t next = ring->position + RT_CELL_BYTES;

	while (!is_written(ring, next))
		if ((next += RT_CELL_BYTES) >
		    ring->position + (uint64_t)HOLE_RUN_LIMIT * RT_CELL_BYTES)
			return false;

	const uint64_t since_ns = time_at(arena, ring, next);
	const bool is_pressed = __atomic_load_n(&ring->shared->waiting, __ATOMIC_RELAXED) ||
				__atomic_load_n(&ring->shared->lost_calls, __ATOMIC_RELAXED);

	if (is_written(ring, ring->position) ||
	    !(is_final || is_pressed || since_ns + HOLE_PATIENCE_NS < arena->clock->latest.ns))
		return false;
	ring->holes[ring->hole_count++ % RING_HOLE_LIMIT] = ring->position;
	ring->position += RT_CELL_BYTES;
	return true;
}

static void count_late_entries(struct ring *ring)
{
	for (size_t i = 0; i < MIN(ring->hole_count, RING_HOLE_LIMIT); i++) {
		if (!ring->holes[i] || !is_written(ring, ring->holes[i]))
			continue;
		if ((cell_at(ring, ring->holes[i])->high >> 32 & RT_KIND_MASK) <= RT_KIND_TAIL)
			nester_lose(ring->nester, 1, ring->nester->now_ns,
				    "a signal handler held up their hook");
		ring->holes[i] = 0;
	}
}

static void finish_granule(struct arena *arena, struct ring *ring)
{
	const uint64_t now_ns = ring->nester->now_ns;

	if (now_ns - ring->granule_started_ns > SLOW_GRANULE_NS && ring->granule_started_ns &&
	    !ring->hole_count)
		ring_discard(arena, ring->index, (ring->position - GRANULE_BYTES) % RT_RING_BYTES,
			     GRANULE_BYTES);
	ring->granule_started_ns = now_ns;
	__atomic_store_n(&ring->shared->tail, ring->position, __ATOMIC_SEQ_CST);
	tick_clock_update(arena->clock);
}

static void wake_owner(const struct ring *ring)
{
	if (__atomic_exchange_n(&ring->shared->waiting, 0, __ATOMIC_SEQ_CST))
		futex_wake(&ring->shared->waiting);
}

uint64_t ring_drain(struct arena *arena, struct ring *ring, uint64_t until_ns, bool is_final)
{
	const uint64_t start = ring->position;
	/* A share at a time, so that one busy thread cannot starve the others. */
	const uint64_t share =
		is_final || until_ns != UINT64_MAX ? RT_RING_BYTES : RT_RING_BYTES / 4;

	if (ring->is_draining)
		return 0;
	ring->is_draining = true;
	if (arena->stopped_ns)
		until_ns = MIN(until_ns, arena->stopped_ns);
	count_late_entries(ring);
	while (ring->position - start < share) {
		const size_t room =
			(GRANULE_BYTES - ring->position % GRANULE_BYTES) / RT_CELL_BYTES;
		const size_t taken = nester_take(ring->nester, cell_at(ring, ring->position), room,
						 lap_at(ring->position), until_ns);

		ring->position += taken * RT_CELL_BYTES;
		if (taken < room && !pass_hole(arena, ring, is_final))
			break;
		if (ring->position % GRANULE_BYTES == 0)
			finish_granule(arena, ring);
	}
	if (ring->position != start) {
		ring->was_active = true;
		wake_owner(ring);
	}
	ring->is_draining = false;
	return ring->position - start;
}

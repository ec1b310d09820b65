#include "source/calls/read/ring.h"

#include <fcntl.h>

#include "base/duration.h"
#include "base/page.h"
#include "kernel/futex.h"
#include "source/calls/read/goroutine_calls.h"
#include "source/calls/read/step_output.h"
#include "source/heap/heap_thread.h"

enum {
	/* The tail is published in these steps, after any discarding of what lies behind it. */
	GRANULE_BYTES = 128 * 1024,
	/* Trimming more often would make the chunks too small. */
	TRIM_BYTES = 32 * 1024,
	/* Signal handlers can interrupt hooks this many deep. */
	HOLE_RUN_LIMIT = 8,
};

/* A ring that takes longer to fill a granule is not worth its memory. */
#define SLOW_GRANULE_NS (50 * NS_PER_MS)
#define SLOW_LAP_NS (100 * NS_PER_MS)
#define HOLE_PATIENCE_NS (100 * NS_PER_MS)

static uint64_t bytes_of(const struct ring *ring)
{
	return UINT64_C(1) << ring->shift;
}

static uint64_t granule_of(const struct ring *ring)
{
	return MIN(GRANULE_BYTES, bytes_of(ring) / 8);
}

void ring_discard(const struct ring *ring, uint64_t offset, uint64_t size)
{
	if (ring->fd >= 0)
		fallocate(ring->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
			  (off_t)(ring->file_offset + offset), (off_t)size);
}

static const struct cell *cell_at(const struct ring *ring, uint64_t position)
{
	return &ring->cells[(position & (bytes_of(ring) - 1)) / RT_CELL_BYTES];
}

static uint8_t lap_at(const struct ring *ring, uint64_t position)
{
	return (uint8_t)(position >> ring->shift);
}

/* Acquire, like every load of a tag: the first word and all earlier cells are then there. */
static bool is_written(const struct ring *ring, uint64_t position)
{
	return cell_is_written(__atomic_load_n(&cell_at(ring, position)->high, __ATOMIC_ACQUIRE),
			       lap_at(ring, position));
}

static uint64_t time_at(const struct ring *ring, uint64_t position)
{
	const struct cell *cell = cell_at(ring, position);

	return cell_is_data(cell->high) ? ring->nester->now_ns
					: nest_time_ns(ring->nester->shared, cell->low);
}

uint64_t ring_next_ns(const struct ring *ring)
{
	return is_written(ring, ring->position) ? time_at(ring, ring->position) : UINT64_MAX;
}

/*
 * A hole is a cell that a hook reserved just before a signal arrived. It is filled when the handler
 * returns, and never if the handler jumps away.
 */
static bool pass_hole(struct ring *ring, bool is_final)
{
	uint64_t next = ring->position + RT_CELL_BYTES;

	while (!is_written(ring, next))
		if ((next += RT_CELL_BYTES) >
		    ring->position + (uint64_t)HOLE_RUN_LIMIT * RT_CELL_BYTES)
			return false;

	const uint64_t since_ns = time_at(ring, next);
	const bool is_pressed = __atomic_load_n(&ring->shared->waiting, __ATOMIC_RELAXED) ||
				__atomic_load_n(&ring->shared->lost_calls, __ATOMIC_RELAXED);

	if (is_written(ring, ring->position) ||
	    !(is_final || is_pressed ||
	      since_ns + HOLE_PATIENCE_NS < ring->nester->shared->clock->latest.ns))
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
		if ((cell_at(ring, ring->holes[i])->high >> 32 & RT_KIND_MASK) <= RT_KIND_LOOSE)
			nester_lose(ring->nester, 1, ring->nester->now_ns,
				    "a signal handler held up their hook");
		ring->holes[i] = 0;
	}
}

static void finish_granule(struct ring *ring)
{
	const uint64_t now_ns = ring->nester->now_ns;
	const bool is_slow =
		ring->granule_started_ns && now_ns - ring->granule_started_ns > SLOW_GRANULE_NS;

	if (ring->position % bytes_of(ring) == 0) {
		ring->laps_quickly = now_ns - ring->lap_started_ns < SLOW_LAP_NS;
		ring->lap_started_ns = now_ns;
	}
	if (ring->bound ||
	    ((is_slow || (ring->is_in_crowd && !ring->laps_quickly)) && !ring->hole_count))
		ring_discard(ring, (ring->position - granule_of(ring)) % bytes_of(ring),
			     granule_of(ring));
	ring->granule_started_ns = now_ns;
	/* Release: the cells have been read before the thread may write them again. */
	__atomic_store_n(&ring->shared->tail, ring->position, __ATOMIC_SEQ_CST);
	tick_clock_update(ring->nester->shared->clock);
}

/* The pages lie between the tail and the position, where the thread cannot write. */
void ring_trim(struct ring *ring)
{
	const uint64_t passed = ring->position % granule_of(ring);

	if (ring->is_draining || ring->laps_quickly ||
	    ring->position - ring->trimmed_position < TRIM_BYTES)
		return;
	ring->trimmed_position = ring->position;
	if (passed >= page_bytes() && !ring->hole_count)
		ring_discard(ring, (ring->position - passed) % bytes_of(ring),
			     passed - passed % page_bytes());
	nester_flush(ring->nester);
	call_encoder_free(&ring->nester->out.encoder);
}

/* As in ring_trim(), these lie where the thread cannot write. */
static void free_read_pages(struct ring *ring)
{
	const uint64_t tail = ring->position - ring->position % granule_of(ring),
		       start = MAX(ring->freed_position, tail),
		       end = ring->position - ring->position % page_bytes();

	if (start < end)
		ring_discard(ring, start % bytes_of(ring), end - start);
	ring->freed_position = end;
}

static void allocate_until(struct ring *ring, uint64_t end)
{
	for (uint64_t at = MAX(ring->paid_position, ring->position), size; at < end; at += size) {
		const uint64_t offset = at % bytes_of(ring);

		size = MIN(end - at, bytes_of(ring) - offset);
		fallocate(ring->fd, FALLOC_FL_KEEP_SIZE, (off_t)(ring->file_offset + offset),
			  (off_t)size);
		ring->paid_position = end;
	}
}

void ring_set_window(struct ring *ring, uint64_t bytes, bool pays)
{
	const uint64_t bound = bytes ? ROUND_UP(ring->position + bytes, page_bytes()) : 0;

	if (ring->is_draining || bound == ring->bound)
		return;
	if (bound)
		free_read_pages(ring);
	if (pays)
		allocate_until(ring, bound);
	ring->bound = bound;
	__atomic_store_n(&ring->shared->bound, bound, __ATOMIC_SEQ_CST);
	ring_wake_owner(ring);
}

static void count_lost_spans(const struct ring *ring)
{
	const struct nester *nester = ring->nester;
	uint64_t *shared = &ring->shared->lost_spans;
	const uint64_t lost = __atomic_load_n(shared, __ATOMIC_RELAXED)
				      ? __atomic_exchange_n(shared, 0, __ATOMIC_SEQ_CST)
				      : 0;
	const uint64_t counts[] = { lost % SPAN_LOST_END, lost / SPAN_LOST_END },
		       until_ns = nester->shared->clock->latest.ns;

	for (size_t i = 0; i < COUNT_OF(counts); i++)
		if (counts[i])
			step_output_put_loss(nester, counts[i],
					     nester->now_ns ? nester->now_ns : until_ns, until_ns,
					     i ? "ends of spans" : "spans", "the ring was full");
}

void ring_wake_owner(const struct ring *ring)
{
	/* An exchange even if it is 0: a thread that sets it next then sees the new tail. */
	if (__atomic_exchange_n(&ring->shared->waiting, 0, __ATOMIC_SEQ_CST))
		futex_wake(&ring->shared->waiting);
}

static size_t take_cells(struct ring *ring, size_t count, uint64_t until_ns)
{
	const struct cell *cells = cell_at(ring, ring->position);
	const uint8_t lap = lap_at(ring, ring->position);

	if (ring->nester->shared->library->has_go)
		return goroutine_calls_take(ring->nester, &ring->goroutine_id, cells, count, lap,
					    until_ns);
	return ring->heap_thread ? heap_thread_take(ring->heap_thread, cells, count, lap, until_ns)
				 : nester_take(ring->nester, cells, count, lap, until_ns);
}

/* `start_ticks` is a time from before the ring was read. */
static void tend_heap_thread(struct ring *ring, uint64_t start_ticks, bool is_final)
{
	if (!is_written(ring, ring->position))
		heap_thread_catch_up(ring->heap_thread, start_ticks);
	heap_thread_answer(ring->heap_thread);
	if (is_final) {
		heap_thread_destroy(ring->heap_thread);
		ring->heap_thread = NULL;
	}
}

uint64_t ring_drain(struct ring *ring, uint64_t until_ns, bool is_final)
{
	struct heap *heap = ring->nester->shared->library->choice->heap;
	const uint64_t start = ring->position,
		       start_ticks = ring->nester->shared->clock->latest.ticks;
	/* A share at a time, so that one busy thread cannot starve the others. */
	const uint64_t share =
		is_final || until_ns != UINT64_MAX ? bytes_of(ring) : bytes_of(ring) / 4;

	if (ring->is_draining)
		return 0;
	ring->is_draining = true;
	if (ring->nester->shared->stopped_ns)
		until_ns = MIN(until_ns, ring->nester->shared->stopped_ns);
	if (heap && !ring->heap_thread)
		ring->heap_thread = heap_thread_create(
			heap, &(struct heap_ring){ ring->shared, ring->nester, ring->pid, ring->tid,
						   ring->fd });
	count_late_entries(ring);
	while (ring->position - start < share) {
		const size_t room =
			(granule_of(ring) - ring->position % granule_of(ring)) / RT_CELL_BYTES;
		const size_t taken = take_cells(ring, room, until_ns);

		ring->position += taken * RT_CELL_BYTES;
		if (taken < room && !pass_hole(ring, is_final))
			break;
		if (ring->position % granule_of(ring) == 0)
			finish_granule(ring);
	}
	if (ring->position != start) {
		ring->was_active = true;
		ring_wake_owner(ring);
	}
	count_lost_spans(ring);
	if (ring->heap_thread)
		tend_heap_thread(ring, start_ticks, is_final);
	ring->is_draining = false;
	return ring->position - start;
}

/* Writes cells into a thread's ring. The runtime and libweft share this. */
#pragma once

#include <stddef.h>

#include "abi.h"
#include "machine.h"

/* tests/litmus has a model of each protocol that rests on these orders. */
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define ADD(place, amount) __atomic_fetch_add(&(place), amount, __ATOMIC_SEQ_CST)
#define SWAP_IF(place, expected, value) __sync_bool_compare_and_swap(&(place), expected, value)

struct cell_ring {
	uint64_t *head;
	uint64_t cells;
	uint32_t shift; /* the ring has 1 << shift bytes */
};

static inline void cells_put(struct cell_ring ring, uint32_t tag, uint64_t low, uint32_t high)
{
	const uint64_t position = machine_add(ring.head, RT_CELL_BYTES);
	uint64_t *cell = (uint64_t *)(ring.cells + (position & ((UINT64_C(1) << ring.shift) - 1)));

	tag |= (uint32_t)(position >> ring.shift) << RT_LAP_SHIFT;
	__atomic_store_n(&cell[0], low, __ATOMIC_RELAXED);
	/* Release: a reader that sees the tag sees the first word, and all earlier cells. */
	STORE(cell[1], (uint64_t)tag << 32 | high);
}

static inline void cells_put_timed(struct cell_ring ring, uint32_t tag, uint64_t time,
				   uint64_t slot)
{
	cells_put(ring, tag, (time & UINT64_MAX >> 16) | slot << 48, (uint32_t)(slot >> 16));
}

/* These two take the place of their first cell in the run, and return the next. */
static inline uint32_t cells_put_word(struct cell_ring ring, uint32_t place, uint64_t word)
{
	cells_put(ring, RT_KIND_NOTE | RT_NOTE_DATA | place, word, 0);
	return place + 1;
}

static inline uint32_t cells_put_bytes(struct cell_ring ring, uint32_t place, const void *data,
				       uint64_t size)
{
	for (const uint8_t *at = data, *end = at + size; at < end; at += RT_DATA_BYTES) {
		uint64_t low = 0;
		uint32_t high = 0;

		if (end - at >= RT_DATA_BYTES) {
			__builtin_memcpy(&low, at, sizeof(low));
			__builtin_memcpy(&high, at + sizeof(low), sizeof(high));
		}
		for (int i = 0; end - at < RT_DATA_BYTES && i < end - at; i++) {
			/* NOLINTNEXTLINE(clang-analyzer-core.*): the kernel wrote them */
			low |= i < 8 ? (uint64_t)at[i] << 8 * i : 0;
			high |= i < 8 ? 0 : (uint32_t)at[i] << 8 * (i - 8);
		}
		cells_put(ring, RT_KIND_NOTE | RT_NOTE_DATA | place++, low, high);
	}
	return place;
}

static inline void cells_put_labels(struct cell_ring ring, const struct span_labels *labels)
{
	for (uint32_t i = 0, place = 0; i < labels->count; i++) {
		place = cells_put_word(ring, place, labels->items[i].word);
		if (labels->items[i].text)
			place = cells_put_bytes(ring, place, labels->items[i].text,
						(uint32_t)labels->items[i].word);
	}
}

/* The epoch comes last, for a signal handler's sake. */
static inline void cells_open_lane(struct span_lane *lane, struct span_lane with)
{
	const uint32_t epoch = with.epoch;

	with.epoch = lane->epoch = 0;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	*lane = with;
	STORE(lane->epoch, epoch);
}

static inline void cells_count_lost_span(struct rt_ring *ring, uint32_t tag)
{
	ADD(ring->lost_spans, tag & SPAN_ENDS ? SPAN_LOST_END : 1);
}

/* The kernel's headers for these clash with libc's. */
enum {
	SIGNAL_TRAP = 5,
	SIGNAL_BUS = 7,
	SIGNAL_SEGV = 11,
	SIGNAL_SYS = 31,
	MASK_ADD = 0,
	MASK_SET = 2
};

/* Returns the signals that were blocked before. */
static inline uint64_t signals_block(void)
{
	/* Blocking a fault's signal would turn the fault into a kill that no handler sees. */
	const uint64_t faults = 1U << (SIGNAL_TRAP - 1) | 1U << (SIGNAL_SEGV - 1) |
				1U << (SIGNAL_BUS - 1) | 1U << (SIGNAL_SYS - 1);
	const uint64_t blocked = ~faults;
	uint64_t old = 0;

	SYSCALL(rt_sigprocmask, MASK_ADD, (uint64_t)&blocked, (uint64_t)&old, sizeof(old));
	return old;
}

static inline void signals_restore(uint64_t mask)
{
	SYSCALL(rt_sigprocmask, MASK_SET, (uint64_t)&mask, 0, sizeof(mask));
}

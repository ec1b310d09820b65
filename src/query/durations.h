/* A histogram of the durations of one name, which keeps an example of each duration. */
#pragma once

#include "event/step.h"
#include "store/reader.h"

enum {
	DURATION_STEP_BITS = 5,
	DURATION_STEPS = 1 << DURATION_STEP_BITS,
	DURATION_OCTAVES = 64 - DURATION_STEP_BITS + 1,
	DURATION_BUCKETS = DURATION_OCTAVES * DURATION_STEPS
};

/* One call, span, syscall or request. */
struct instance {
	uint64_t start_ns, ns;
	const struct task_chunks *chunks;
	uint16_t schema; /* of a request */
	uint16_t depth;
	uint8_t closing; /* an enum step_kind */
	bool is_async;	 /* the thread is then the one that ended it */
	bool is_guess;	 /* a request that waited long for the attach, or may need no reply */
};

struct duration_bucket {
	uint64_t count;
	/* The latest, since the first may lie before a saved window or in the start-up. One that a
	 * stored summary has left out has no chunks. */
	struct instance example;
};

/* All zeroes is empty. */
struct durations {
	struct duration_bucket *octaves[DURATION_OCTAVES];
	uint64_t count;
};

static inline uint32_t duration_index(uint64_t ns)
{
	const int shift = 63 - DURATION_STEP_BITS - __builtin_clzll(ns | DURATION_STEPS);

	return (uint32_t)(shift * DURATION_STEPS) + (uint32_t)(ns >> shift);
}

static inline void durations_add_at(struct durations *durations, uint32_t index,
				    const struct instance *example, uint64_t count)
{
	struct duration_bucket **steps = &durations->octaves[index / DURATION_STEPS];

	if (UNLIKELY(!*steps))
		*steps = memory_zeroed(DURATION_STEPS, sizeof(**steps));

	struct duration_bucket *bucket = *steps + index % DURATION_STEPS;

	/* Field by field: a wide copy of what was just stored in pieces stalls the CPU. */
	if (LIKELY(example->start_ns >= bucket->example.start_ns))
		bucket->example =
			(struct instance){ example->start_ns, example->ns,	example->chunks,
					   example->schema,   example->depth,	example->closing,
					   example->is_async, example->is_guess };
	bucket->count += count;
	durations->count += count;
}

static inline void durations_add(struct durations *durations, const struct instance *instance)
{
	durations_add_at(durations, duration_index(instance->ns), instance, 1);
}

void durations_join(struct durations *durations, const struct durations *more);
/* An example of the bucket in which the count reaches `rank`. */
struct instance durations_at_rank(const struct durations *durations, uint64_t rank);
struct instance durations_median(const struct durations *durations);
/* By the middles of the buckets. */
uint64_t durations_total_ns(const struct durations *durations);
void durations_free(struct durations *durations);

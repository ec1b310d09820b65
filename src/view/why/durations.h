/* A histogram of the durations of one name, which keeps an example of each duration. */
#pragma once

#include "view/why/suspect.h"

enum {
	DURATION_STEP_BITS = 5,
	DURATION_STEPS = 1 << DURATION_STEP_BITS,
	DURATION_OCTAVES = 64 - DURATION_STEP_BITS + 1
};

struct duration_bucket {
	uint64_t count;
	struct instance example;
};

/* All zeroes is empty. */
struct durations {
	struct duration_bucket *octaves[DURATION_OCTAVES];
	uint64_t count;
};

/* Count the duration in the bucket and in the whole, once its example is set. */
static inline struct duration_bucket *durations_bucket(struct durations *durations, uint64_t ns)
{
	const int octave = ns < DURATION_STEPS ? 0 : 64 - DURATION_STEP_BITS - __builtin_clzll(ns);

	if (UNLIKELY(!durations->octaves[octave]))
		durations->octaves[octave] =
			memory_zeroed(DURATION_STEPS, sizeof(struct duration_bucket));
	return &durations->octaves[octave][(octave ? ns >> (octave - 1) : ns) % DURATION_STEPS];
}

/* At each power of two. The very first may lie before a saved window, or in the start-up. */
static inline bool duration_bucket_wants_example(const struct duration_bucket *bucket)
{
	return (bucket->count & (bucket->count + 1)) == 0;
}

/* An example of the bucket in which the count reaches `rank`. */
struct instance durations_at_rank(const struct durations *durations, uint64_t rank);
uint64_t durations_total_ns(const struct durations *durations);
void durations_free(struct durations *durations);

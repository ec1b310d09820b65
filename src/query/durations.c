#include "query/durations.h"

struct instance durations_at_rank(const struct durations *durations, uint64_t rank)
{
	uint64_t seen = 0;

	for (size_t octave = 0; octave < DURATION_OCTAVES; octave++)
		for (size_t step = 0; durations->octaves[octave] && step < DURATION_STEPS; step++)
			if ((seen += durations->octaves[octave][step].count) >= MAX(rank, 1))
				return durations->octaves[octave][step].example;
	return (struct instance){ 0 };
}

struct instance durations_median(const struct durations *durations)
{
	return durations_at_rank(durations, (durations->count + 1) / 2);
}

void durations_join(struct durations *durations, const struct durations *more)
{
	for (uint32_t octave = 0; octave < DURATION_OCTAVES; octave++)
		for (uint32_t step = 0; more->octaves[octave] && step < DURATION_STEPS; step++)
			durations_add_at(durations, octave * DURATION_STEPS + step,
					 &more->octaves[octave][step].example,
					 more->octaves[octave][step].count);
}

uint64_t durations_total_ns(const struct durations *durations)
{
	uint64_t ns = 0;

	for (size_t octave = 0; octave < DURATION_OCTAVES; octave++)
		for (uint64_t step = 0; durations->octaves[octave] && step < DURATION_STEPS; step++)
			ns += durations->octaves[octave][step].count *
			      (octave ? (2 * (DURATION_STEPS + step) + 1) << (octave - 1) >> 1
				      : step);
	return ns;
}

void durations_free(struct durations *durations)
{
	for (size_t octave = 0; octave < DURATION_OCTAVES; octave++)
		free(durations->octaves[octave]);
}

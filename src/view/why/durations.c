#include "view/why/durations.h"

struct instance durations_at_rank(const struct durations *durations, uint64_t rank)
{
	uint64_t seen = 0;

	for (size_t octave = 0; octave < DURATION_OCTAVES; octave++)
		for (size_t step = 0; durations->octaves[octave] && step < DURATION_STEPS; step++)
			if ((seen += durations->octaves[octave][step].count) >= MAX(rank, 1))
				return durations->octaves[octave][step].example;
	return (struct instance){ 0 };
}

uint64_t durations_total_ns(const struct durations *durations)
{
	uint64_t ns = 0;

	for (size_t octave = 0; octave < DURATION_OCTAVES; octave++)
		for (size_t step = 0; durations->octaves[octave] && step < DURATION_STEPS; step++)
			ns += durations->octaves[octave][step].count *
			      durations->octaves[octave][step].example.ns;
	return ns;
}

void durations_free(struct durations *durations)
{
	for (size_t octave = 0; octave < DURATION_OCTAVES; octave++)
		free(durations->octaves[octave]);
}

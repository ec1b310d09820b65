#include "base/histogram.h"

#include "base/memory.h"

enum {
	STEPS = 1 << HISTOGRAM_STEP_BITS
};

void histogram_add(struct histogram *histogram, uint64_t value)
{
	const int octave = value < STEPS ? 0 : 64 - HISTOGRAM_STEP_BITS - __builtin_clzll(value);

	if (!histogram->octaves[octave])
		histogram->octaves[octave] = memory_zeroed(STEPS, sizeof(uint64_t));
	histogram->octaves[octave][(octave ? value >> (octave - 1) : value) % STEPS]++;
	histogram->least = histogram->count++ ? MIN(histogram->least, value) : value;
	histogram->most = MAX(histogram->most, value);
}

uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent)
{
	return histogram_at_rank(histogram, (histogram->count * percent + 99) / 100);
}

uint64_t histogram_at_rank(const struct histogram *histogram, uint64_t rank)
{
	uint64_t seen = 0;

	for (unsigned octave = 0; octave < HISTOGRAM_OCTAVES && rank < histogram->count; octave++) {
		for (uint64_t step = 0; histogram->octaves[octave] && step < STEPS; step++) {
			const uint64_t width = octave ? UINT64_C(1) << (octave - 1) : 1;
			const uint64_t middle = (step + (octave ? STEPS : 0)) * width + width / 2;

			if ((seen += histogram->octaves[octave][step]) >= rank)
				return MIN(MAX(middle, histogram->least), histogram->most);
		}
	}
	return histogram->most;
}

void histogram_by_bits(const struct histogram *histogram, uint64_t counts[65])
{
	memset(counts, 0, 65 * sizeof(*counts));
	for (unsigned octave = 0; octave < HISTOGRAM_OCTAVES; octave++)
		for (unsigned step = 0; histogram->octaves[octave] && step < STEPS; step++)
			counts[octave ? octave + HISTOGRAM_STEP_BITS
			       : step ? 32 - (unsigned)__builtin_clz(step)
				      : 0] += histogram->octaves[octave][step];
}

void histogram_free(struct histogram *histogram)
{
	for (size_t i = 0; i < HISTOGRAM_OCTAVES; i++)
		free(histogram->octaves[i]);
}

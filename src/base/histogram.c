#include "base/histogram.h"

void histogram_join(struct histogram *histogram, const struct histogram *more)
{
	if (!more->count)
		return;
	for (uint32_t octave = 0; octave < HISTOGRAM_OCTAVES; octave++)
		for (uint32_t step = 0; more->octaves[octave] && step < HISTOGRAM_STEPS; step++)
			*histogram_bucket(histogram, octave * HISTOGRAM_STEPS + step) +=
				more->octaves[octave][step];
	histogram->least = histogram->count ? MIN(histogram->least, more->least) : more->least;
	histogram->most = MAX(histogram->most, more->most);
	histogram->count += more->count;
}

uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent)
{
	return histogram_at_rank(histogram, (histogram->count * percent + 99) / 100);
}

uint64_t histogram_at_rank(const struct histogram *histogram, uint64_t rank)
{
	uint64_t seen = 0;

	for (unsigned octave = 0; octave < HISTOGRAM_OCTAVES && rank < histogram->count; octave++) {
		for (uint64_t step = 0; histogram->octaves[octave] && step < HISTOGRAM_STEPS;
		     step++) {
			const uint64_t width = octave ? UINT64_C(1) << (octave - 1) : 1;
			const uint64_t middle =
				(step + (octave ? HISTOGRAM_STEPS : 0)) * width + width / 2;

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
		for (unsigned step = 0; histogram->octaves[octave] && step < HISTOGRAM_STEPS;
		     step++)
			counts[octave ? octave + HISTOGRAM_STEP_BITS
			       : step ? 32 - (unsigned)__builtin_clz(step)
				      : 0] += histogram->octaves[octave][step];
}

void histogram_free(struct histogram *histogram)
{
	for (size_t i = 0; i < HISTOGRAM_OCTAVES; i++)
		free(histogram->octaves[i]);
}

struct spread spread_fit(struct spread spread, uint64_t count, uint64_t sum, uint64_t unshared)
{
	const uint64_t shared = spread.sum - MIN(unshared, spread.sum);

	spread.sum = sum;
	if (spread_is_empty(&spread))
		return spread;
	if (count <= 1)
		return (struct spread){ sum, sum, sum };
	if (sum < shared) {
		/* It stays above 0, since views leave that blank. */
		spread.least = MAX((uint64_t)((unsigned __int128)spread.least * sum / shared),
				   (uint64_t)(spread.least > 0));
		spread.most = (uint64_t)((unsigned __int128)spread.most * sum / shared);
	}
	/* One value is the least, one is the most, and the others lie between them. */
	spread.least = MIN(spread.least, sum / count);
	spread.most = MIN(spread.most, sum - (count - 1) * spread.least);
	spread.most = MAX(spread.most, (sum - spread.least + count - 2) / (count - 1));
	return spread;
}

/* Counts numbers in bounded memory. A percentile from it is off by at most 1 part in 128. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

enum {
	HISTOGRAM_STEP_BITS = 6,
	HISTOGRAM_STEPS = 1 << HISTOGRAM_STEP_BITS,
	HISTOGRAM_OCTAVES = 64 - HISTOGRAM_STEP_BITS + 1,
	HISTOGRAM_BUCKETS = HISTOGRAM_OCTAVES * HISTOGRAM_STEPS
};

/* All zeroes is empty. */
struct histogram {
	uint64_t *octaves[HISTOGRAM_OCTAVES]; /* each is made when it is first needed */
	uint64_t count, least, most;
};

struct spread {
	uint64_t sum, least, most;
};

#define SPREAD_EMPTY ((struct spread){ .least = UINT64_MAX })

static inline uint64_t *histogram_bucket(struct histogram *histogram, uint32_t index)
{
	uint64_t **steps = &histogram->octaves[index / HISTOGRAM_STEPS];

	if (UNLIKELY(!*steps))
		*steps = memory_zeroed(HISTOGRAM_STEPS, sizeof(**steps));
	return *steps + index % HISTOGRAM_STEPS;
}

static inline void histogram_add_times(struct histogram *histogram, uint64_t value, uint64_t times)
{
	const int shift = 63 - HISTOGRAM_STEP_BITS - __builtin_clzll(value | HISTOGRAM_STEPS);

	*histogram_bucket(histogram, (uint32_t)(shift * HISTOGRAM_STEPS) +
					     (uint32_t)(value >> shift)) += times;
	if (UNLIKELY(!histogram->count || value < histogram->least))
		histogram->least = value;
	histogram->count += times;
	if (UNLIKELY(value > histogram->most))
		histogram->most = value;
}

static inline void histogram_add(struct histogram *histogram, uint64_t value)
{
	histogram_add_times(histogram, value, 1);
}

void histogram_join(struct histogram *histogram, const struct histogram *more);
/* The least value that this share of the values does not exceed. */
uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent);
/* The value that is this far from the least, which has the rank 1. */
uint64_t histogram_at_rank(const struct histogram *histogram, uint64_t rank);
/* Counts the values by how many bits they have. */
void histogram_by_bits(const struct histogram *histogram, uint64_t counts[65]);
void histogram_free(struct histogram *histogram);

static inline void spread_join(struct spread *spread, const struct spread *more)
{
	spread->sum += more->sum;
	if (UNLIKELY(more->least < spread->least))
		spread->least = more->least;
	if (UNLIKELY(more->most > spread->most))
		spread->most = more->most;
}

static inline void spread_add(struct spread *spread, uint64_t value)
{
	spread_join(spread, &(struct spread){ value, value, value });
}

static inline bool spread_is_empty(const struct spread *spread)
{
	return spread->least > spread->most;
}

/*
 * Makes a spread of `count` values agree with an estimate of their sum. `unshared` is a part of the
 * old sum that the estimate leaves out, and that lay in only a few of the values.
 */
struct spread spread_fit(struct spread spread, uint64_t count, uint64_t sum, uint64_t unshared);

/* What a standard deviation needs. All zeroes is empty. */
struct moments {
	double count, sum, squares;
};

static inline void moments_add(struct moments *moments, uint64_t value, uint64_t times)
{
	const double number = (double)(int64_t)value, count = (double)(int64_t)times;

	moments->count += count;
	moments->sum += number * count;
	moments->squares += number * number * count;
}

static inline void moments_join(struct moments *moments, const struct moments *more)
{
	moments->count += more->count;
	moments->sum += more->sum;
	moments->squares += more->squares;
}

/* They must not be empty. */
static inline double moments_variance(const struct moments *moments)
{
	const double mean = moments->sum / moments->count,
		     variance = moments->squares / moments->count - mean * mean;

	return variance > 0 ? variance : 0;
}

/* Counts numbers in bounded memory. A percentile from it is off by at most 1 part in 128. */
#pragma once

#include <stdint.h>

enum {
	HISTOGRAM_STEP_BITS = 6,
	HISTOGRAM_OCTAVES = 64 - HISTOGRAM_STEP_BITS + 1
};

/* All zeroes is empty. */
struct histogram {
	uint64_t *octaves[HISTOGRAM_OCTAVES]; /* each is made when it is first needed */
	uint64_t count, least, most;
};

void histogram_add(struct histogram *histogram, uint64_t value);
/* The least value that this share of the values does not exceed. */
uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent);
/* The value that is this far from the least, which has the rank 1. */
uint64_t histogram_at_rank(const struct histogram *histogram, uint64_t rank);
/* Counts the values by how many bits they have. */
void histogram_by_bits(const struct histogram *histogram, uint64_t counts[65]);
void histogram_free(struct histogram *histogram);

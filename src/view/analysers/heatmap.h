/* Counts of values over time, drawn as SVG. Its memory is fixed: a column doubles its time when
 * they run out. */
#pragma once

#include "base/buffer.h"

enum {
	HEATMAP_COLUMNS = 256,
	HEATMAP_ROWS = 2 * 64 + 1
};

/* All zeroes is empty. */
struct heatmap {
	uint64_t counts[HEATMAP_COLUMNS][HEATMAP_ROWS];
	unsigned time_shift;
};

/* A negative value counts as 0. */
void heatmap_add(struct heatmap *heatmap, uint64_t elapsed_ns, int64_t value);
void heatmap_draw(const struct heatmap *heatmap, struct buffer *out);

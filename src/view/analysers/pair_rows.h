/* The statistics of multi-trace, and their tables. */
#pragma once

#include "base/histogram.h"
#include "view/analysers/analysis.h"

enum {
	NO_KIND = UINT32_MAX
};

struct pair_key {
	uint32_t first, second; /* kinds */
	uint32_t instance;
	int32_t syscall;
	const char *name; /* from analysis_keep_name(); or NULL */
};

struct pair_row {
	struct pair_key key;
	struct histogram delays;
	uint64_t total_ns, errors, outliers, opened, unpaired, opened_bytes, closed_bytes;
	size_t stack_bytes;
	char stack[];
};

/* All zeroes is empty. */
struct pair_rows {
	struct map by_key;
	struct pair_row *latest;
};

/* Returns NULL if there is no room. */
struct pair_row *pair_rows_find(struct pair_rows *rows, struct analysis *analysis,
				struct pair_key key, struct value stack);
void pair_rows_print(const struct pair_rows *rows, struct analysis *analysis);
void pair_rows_clear(struct pair_rows *rows);

enum {
	DELAY_CELLS = 7
};
/* Calls, total, min, p50, p95, p99 and max. */
void pair_delay_cells(struct cell_of_row *cells, const struct histogram *delays, uint64_t total_ns);

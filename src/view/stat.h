/* The counts of `weft stat`, in the layouts of perf stat. */
#pragma once

#include "source/counters/tallies.h"

struct stat_layout {
	const char *separator; /* or NULL */
	const char *title;     /* of the target */
	bool is_json, has_intervals;
};

/* Shows the changes of the last reading, which cover `span_ns` and end `elapsed_ns` after the
 * start. */
void stat_print(struct buffer *out, const struct stat_layout *layout, const struct tallies *tallies,
		uint64_t elapsed_ns, uint64_t span_ns);

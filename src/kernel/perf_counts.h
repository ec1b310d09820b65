/* What reading a perf event gives, in any of its read formats. */
#pragma once

#include <linux/perf_event.h>

#include "base/cursor.h"

enum {
	PERF_GROUP_LIMIT = 32
};

struct perf_counts {
	uint64_t enabled_ns, running_ns;
	size_t count;
	bool has_more; /* members than the limit */
	struct {
		uint64_t value, id, lost;
	} members[PERF_GROUP_LIMIT];
};

/* Members past the limit are skipped. */
void perf_counts_parse(struct perf_counts *counts, struct cursor *bytes, uint64_t read_format);
int perf_counts_read(struct perf_counts *counts, int fd, uint64_t read_format);
/* What a counter that shared the hardware would have counted with it all the time. */
double perf_count_scaled(uint64_t value, uint64_t enabled_ns, uint64_t running_ns);

/* Reads the pages of ftrace's rings, live or from a uftrace.data, into frames and events. */
#pragma once

#include "pipeline/reorder.h"
#include "source/ftrace/frames.h"

struct cpu_pages {
	int fd;
	uint32_t cpu;
	uint64_t read_until_ns;
};

/* Fill in the first part, with the formats of the graph's two events among the others. */
struct ftrace_pages {
	const struct event_sink *sink;
	struct kernel_frames *frames;
	struct tracepoints formats;
	ARRAY(struct cpu_pages) cpus;
	size_t page_bytes, long_bytes;
	uint32_t first_tid; /* losses are told as this task's */

	struct reorder queue;
	struct map schemas; /* that the store keeps, by id */
	uint64_t unknown_records;
	bool is_damaged;
};

/*
 * Reads a share of what there is. A ring that is empty is known to be so up to `now_ns`. Returns
 * the time up to which every record has been taken.
 */
uint64_t ftrace_pages_read(struct ftrace_pages *pages, uint64_t now_ns);
/* Also closes the descriptors and destroys the frames. */
void ftrace_pages_free(struct ftrace_pages *pages);

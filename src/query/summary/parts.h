/* Cuts a long track into parts that can be read at the same time. */
#pragma once

#include "query/track.h"

enum {
	PART_CHUNKS = 32
};

/*
 * The end of the part that starts at `from_ns`, which is at most `limit_ns`. The ends of a track
 * are 0 and UINT64_MAX. A cut lies at the start of a chunk of calls, and in no syscall or wait.
 */
uint64_t part_end_ns(struct store_reader *reader, const struct task_chunks *chunks,
		     uint64_t from_ns, uint64_t limit_ns);
/* About how long it takes to read, in steps. Counting stops at `limit`. */
uint64_t task_weight(const struct store_reader *reader, const struct task_chunks *chunks,
		     uint64_t limit);
/* How much of the file its chunks take. */
uint64_t part_bytes(const struct store_reader *reader, const struct task_chunks *chunks,
		    struct track_part part);

/*
 * Takes the readings of one thread's read= triggers. The recorder takes them while the thread
 * waits, so the program gets no descriptor and makes no syscall for them.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/memory.h"
#include "event/readings.h"

struct gauge_reading {
	size_t depth; /* of its frame */
	uint64_t slot;
	enum reading_kind kind;
	uint64_t values[READING_FIELD_LIMIT];
};

/* All zeroes is ready. */
struct gauges {
	struct gauge_counter *counters; /* two for each kind of reading; NULL until one is opened */
	ARRAY(struct gauge_reading) at_entry;
};

bool gauges_read(struct gauges *gauges, pid_t pid, pid_t tid, struct gauge_reading *reading);
void gauges_free(struct gauges *gauges);
/* Whether this machine and user can take the readings, of which `kinds` has a bit each. */
int gauges_check(uint8_t kinds, struct error *error);

/*
 * Takes the readings of one thread's read= triggers. The recorder takes them while the thread
 * waits, so the program gets no descriptor and makes no syscall for them.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/memory.h"
#include "event/readings.h"

struct trigger_reading {
	size_t depth; /* of its frame */
	uint64_t slot;
	enum reading_kind kind;
	uint64_t values[READING_FIELD_LIMIT];
};

/* All zeroes is ready. */
struct trigger_readings {
	struct gauge_counter *counters; /* two for each kind of reading; NULL until one is opened */
	ARRAY(struct trigger_reading) at_entry;
};

bool trigger_readings_read(struct trigger_readings *readings, pid_t pid, pid_t tid,
			   struct trigger_reading *reading);
void trigger_readings_free(struct trigger_readings *readings);
/* Whether this machine and user can take the readings, of which `kinds` has a bit each. */
int trigger_readings_check(uint8_t kinds, struct error *error);

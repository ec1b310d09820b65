/* When a thread went to sleep, from the scheduler's own record. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

/* A thread as it was just before a stop. */
struct sleep_note {
	uint64_t task_clock_ns; /* when it last ran, by its CPU's clock; 0 if it is not asleep */
	uint64_t switches;
	uint32_t cpu;
};

/* For each CPU, what to add to its clock to get CLOCK_MONOTONIC; or 0 if that is not known yet. */
struct sleep_clocks {
	ARRAY(int64_t) offsets_ns;
};

struct sleep_note sleep_note_take(pid_t tid);

/*
 * For a thread that has been stopped once since the note. Returns when the sleep that the stop
 * ended began, or 0 if the thread was not in that sleep. The time may be too late, but not too
 * early.
 */
uint64_t sleep_began_ns(struct sleep_clocks *clocks, pid_t tid, const struct sleep_note *note);
void sleep_clocks_free(struct sleep_clocks *clocks);

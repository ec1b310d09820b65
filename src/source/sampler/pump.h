/*
 * A thread that empties the rings of a sampler, in time order. The kernel reserves room for a whole
 * stack in each sample, so a ring would fill while the recorder reads a large binary's tables.
 */
#pragma once

#include "source/counters/counters.h"
#include "source/sampler/perf_session.h"

struct pump;

/* Both must last, and not change. Records have times that are `behind_ns` behind the clock. */
int pump_start(struct counter_rings *rings, const struct perf_session *session, clockid_t clock,
	       int64_t behind_ns, struct pump **pump);
/*
 * Returns false if none is waiting. The record lasts until the next call. If it maps code, its file
 * was opened at once, and now goes to the spaces.
 */
bool pump_next(struct pump *pump, struct address_spaces *spaces, struct cursor *record);
/* From now on, pump_next() gives all that is left. */
/* The pump reads the session, so change that only between these two. */
void pump_lock(struct pump *pump);
void pump_unlock(struct pump *pump);
void pump_stop(struct pump *pump);
void pump_destroy(struct pump *pump);

/*
 * Measures how far the clock at the other end of a link is ahead of ours. That end reads its clock
 * after our ping and before its answer arrives, so each answer bounds the offset from both sides.
 * The bounds hold whatever the delays are.
 */
#pragma once

#include "remote/link.h"

enum {
	CLOCK_PROBE_PINGS = 32
};

struct clock_bounds {
	int64_t low_ns, high_ns;
};

struct clock_probe {
	struct clock_bounds bounds;
	uint32_t answers;
	uint64_t sent_ns; /* of the ping that is under way; or 0 */
};

void clock_probe_begin(struct clock_probe *probe, struct link *link);
/* Takes a pong, and sends the next ping. */
void clock_probe_take(struct clock_probe *probe, struct link *link, const struct message *pong);
void clock_probe_answer(struct link *link, const struct message *ping);

static inline uint64_t clock_bounds_error_ns(struct clock_bounds bounds)
{
	return ((uint64_t)bounds.high_ns - (uint64_t)bounds.low_ns) / 2 + 1;
}

static inline int64_t clock_bounds_middle_ns(struct clock_bounds bounds)
{
	return (int64_t)((uint64_t)bounds.low_ns + clock_bounds_error_ns(bounds) - 1);
}

/* Whether adding `correction_ns` to the other end's times could make them ours. */
static inline bool clock_bounds_hold(struct clock_bounds bounds, int64_t correction_ns)
{
	const int64_t ahead_ns = (int64_t) - (uint64_t)correction_ns;

	return ahead_ns >= bounds.low_ns && ahead_ns <= bounds.high_ns;
}

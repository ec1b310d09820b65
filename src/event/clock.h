/* The one clock: CLOCK_MONOTONIC nanoseconds, and the way to it from the runtime's ticks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

uint64_t clock_read_ns(clockid_t clock);
uint64_t clock_now_ns(void);

/* How far another clock is ahead of the stored one now. */
int64_t clock_offset_ns(clockid_t clock);
/* The boot, and the time namespace's offset: equal where the clock is one. The caller frees it. */
char *clock_identity(void);

/* Whether the kernel itself trusts the TSC to be steady and the same on every CPU. */
bool clock_tsc_is_reliable(void);

/* What a process's time namespace adds to the kernel's monotonic clock. Pid 0 is this process. */
int64_t clock_namespace_offset_ns(int pid);

/* The clock of --clock, in which timestamps are shown. All zeroes is the one that is stored. */
struct shown_clock {
	uint64_t start_ns, span_ns;
	int64_t offset_ns, drift_ns; /* at the start, and how that changes over the span */
};

static inline uint64_t shown_clock_ns(const struct shown_clock *clock, uint64_t time_ns)
{
	const __int128 drift_ns = clock->span_ns ? (__int128)clock->drift_ns *
							   (int64_t)(time_ns - clock->start_ns) /
							   clock->span_ns
						 : 0;

	return time_ns + (uint64_t)clock->offset_ns + (uint64_t)drift_ns;
}

struct clock_pair {
	uint64_t ticks, ns;
};

/* Converts from the latest paired reading, at the rate measured since an earlier one. */
struct tick_clock {
	struct clock_pair latest;
	uint64_t ns_per_tick; /* with 32 bits of fraction */
	struct clock_pair base, next_base;
	bool is_tsc; /* otherwise a tick is a nanosecond */
};

void tick_clock_init(struct tick_clock *clock, bool is_tsc);
void tick_clock_update(struct tick_clock *clock);

/* Only the low 48 bits of `ticks` count. It must lie within hours of the latest reading. */
static inline uint64_t tick_clock_to_ns(const struct tick_clock *clock, uint64_t ticks)
{
	const int64_t distance = (int64_t)((ticks - clock->latest.ticks) << 16) >> 16;

	return clock->latest.ns +
	       (uint64_t)((__int128)distance * (int64_t)clock->ns_per_tick >> 32);
}

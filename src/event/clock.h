/*
 * weft's one clock, CLOCK_MONOTONIC in nanoseconds, and the conversion to it from the runtime's TSC
 * ticks.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "base/memory.h"

uint64_t clock_read_ns(clockid_t clock);
uint64_t clock_now_ns(void);

/* How far another clock is ahead of the stored one now. */
int64_t clock_offset_ns(clockid_t clock);
/* The boot, and the time namespace's offset: equal where the clock is one. The caller frees it. */
char *clock_identity(void);

/* "TSC" stands for the processor's counter of ticks, whatever its own name. */

/* Whether the kernel itself trusts the TSC to be steady and the same on every CPU. */
bool clock_tsc_is_reliable(void);

/* What a process's time namespace adds to the kernel's monotonic clock. Pid 0 is this process. */
int64_t clock_namespace_offset_ns(int pid);

/*
 * Another clock moved on by `gained_ns` while the stored one stood still. A suspend does that to
 * CLOCK_BOOTTIME and CLOCK_REALTIME.
 */
struct clock_step {
	uint64_t time_ns, gained_ns;
};

typedef ARRAY(struct clock_step) clock_steps;

/* What the other clock has gained by a time. */
uint64_t clock_steps_gain_ns(const clock_steps *steps, uint64_t time_ns);

struct clock_watch {
	clockid_t clock;
	int64_t offset_ns;
	uint64_t seen_ns;
};

struct clock_watch clock_watch_start(clockid_t clock);
/* Returns whether the clock has stepped ahead. The step is put halfway back to the last call. */
bool clock_watch_poll(struct clock_watch *watch, struct clock_step *step);

/* The clock of --clock, in which timestamps are shown. All zeroes is the one that is stored. */
struct shown_clock {
	uint64_t start_ns, span_ns;
	int64_t offset_ns, drift_ns; /* at the start, and how that changes over the span */
	clock_steps steps;	     /* which the drift leaves out; they are borrowed */
};

static inline uint64_t shown_clock_ns(const struct shown_clock *clock, uint64_t time_ns)
{
	const __int128 drift_ns = clock->span_ns ? (__int128)clock->drift_ns *
							   (int64_t)(time_ns - clock->start_ns) /
							   clock->span_ns
						 : 0;

	return time_ns + (uint64_t)clock->offset_ns + (uint64_t)drift_ns +
	       (clock->steps.count ? clock_steps_gain_ns(&clock->steps, time_ns) : 0);
}

/* The reverse. A time that a step passed over gives that step's. */
uint64_t shown_clock_stored_ns(const struct shown_clock *clock, uint64_t shown_ns);

struct clock_pair {
	uint64_t ticks, ns;
	int64_t slept_ns; /* how far CLOCK_BOOTTIME is ahead */
};

/*
 * Converts from the latest paired reading, at the rate measured since an earlier one.
 *
 * In a suspend, nanoseconds stand still while the TSC goes on or starts again from zero. Ticks from
 * both sides of that break may be unread, and the recorder may have been frozen between a reading
 * and its use. So ticks that are far from the latest reading first get a fresh one, and are then
 * converted on the side of the break that they are nearer to.
 */
struct tick_clock {
	struct clock_pair latest;
	uint64_t ns_per_tick;		    /* with 32 bits of fraction */
	uint64_t behind_ticks, ahead_ticks; /* how far from the latest reading ticks are near it */
	struct clock_pair base, next_base;
	struct clock_pair before_break, after_break; /* all zeroes until there is one */
	bool is_tsc;				     /* otherwise a tick is a nanosecond */
};

void tick_clock_init(struct tick_clock *clock, bool is_tsc);
void tick_clock_update(struct tick_clock *clock);

/* Only the low 48 bits of ticks count. */
static inline int64_t clock_pair_distance(struct clock_pair pair, uint64_t ticks)
{
	return (int64_t)((ticks - pair.ticks) << 16) >> 16;
}

static inline bool tick_clock_is_near(const struct tick_clock *clock, uint64_t ticks)
{
	return (uint64_t)clock_pair_distance(clock->latest, ticks) + clock->behind_ticks <=
		       clock->behind_ticks + clock->ahead_ticks ||
	       !clock->is_tsc;
}

static inline uint64_t tick_clock_ns_from(const struct tick_clock *clock, struct clock_pair pair,
					  uint64_t ticks)
{
	return pair.ns + (uint64_t)((__int128)clock_pair_distance(pair, ticks) *
					    (int64_t)clock->ns_per_tick >>
				    32);
}

uint64_t tick_clock_far_to_ns(struct tick_clock *clock, uint64_t ticks);

/* The ticks must lie within hours of a reading. It may update the clock. */
static inline uint64_t tick_clock_to_ns(struct tick_clock *clock, uint64_t ticks)
{
	return LIKELY(tick_clock_is_near(clock, ticks))
		       ? tick_clock_ns_from(clock, clock->latest, ticks)
		       : tick_clock_far_to_ns(clock, ticks);
}

#include "event/clock.h"

#include <inttypes.h>

#include "base/duration.h"
#include "base/file.h"
#include "runtime/machine.h"

/* The rate is taken over one to two of these: long against jitter, short against NTP's steering. */
#define RATE_WINDOW_NS (250 * NS_PER_MS)
/* Where the processor states its rate, that is better than one measured over less than this. */
#define STATED_RATE_NS (NS_PER_MS / 2)
/* Less than this between two clocks may be an error of reading them. */
#define LEAST_STEP_NS NS_PER_MS
/* Ticks this far behind or ahead of the latest reading are taken to be on its side of any break. */
#define NEAR_BEHIND_NS NS_PER_S
#define NEAR_AHEAD_NS (20 * NS_PER_MS)

uint64_t clock_read_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

uint64_t clock_now_ns(void)
{
	return clock_read_ns(CLOCK_MONOTONIC);
}

bool clock_tsc_is_reliable(void)
{
	struct buffer sources = { 0 };
	bool listed = false;

	/* The kernel takes the TSC off this list when it finds it unstable. */
	if (file_load(&sources,
		      "/sys/devices/system/clocksource/clocksource0/available_clocksource") == 0) {
		char *rest = buffer_string(&sources);

		for (const char *word; (word = strsep(&rest, " \n"));)
			listed |= strcmp(word, MACHINE_CLOCK_SOURCE) == 0;
	}
	buffer_free(&sources);
	return listed;
}

int64_t clock_namespace_offset_ns(int pid)
{
	struct buffer text = { 0 };
	int64_t offset = 0;
	const int result = pid ? file_load(&text, "/proc/%d/timens_offsets", pid)
			       : file_load(&text, "/proc/self/timens_offsets");
	char *line = result == 0 ? strstr(buffer_string(&text), "monotonic") : NULL;

	if (line) {
		offset = strtoll(line + strlen("monotonic"), &line, 10) * (int64_t)NS_PER_S;
		offset += strtoll(line, NULL, 10);
	}
	buffer_free(&text);
	return offset;
}

int64_t clock_offset_ns(clockid_t clock)
{
	uint64_t tightest_ns = UINT64_MAX, offset_ns = 0;

	/* The first reading faults the vDSO in, and any may be pre-empted. */
	for (int tries = 0; tries < 4; tries++) {
		const uint64_t before_ns = clock_now_ns(), other_ns = clock_read_ns(clock),
			       took_ns = clock_now_ns() - before_ns;

		if (took_ns < tightest_ns)
			offset_ns = other_ns - before_ns - (tightest_ns = took_ns) / 2;
	}
	return (int64_t)offset_ns;
}

char *clock_identity(void)
{
	struct buffer text = { 0 };

	if (file_load(&text, "/proc/sys/kernel/random/boot_id") < 0 || !text.size)
		buffer_printf(&text, "unknown-%" PRIu64, clock_read_ns(CLOCK_REALTIME));
	text.size = strcspn(buffer_string(&text), "\n");
	buffer_printf(&text, " %" PRId64, clock_namespace_offset_ns(0));
	return buffer_string(&text);
}

uint64_t clock_steps_gain_ns(const clock_steps *steps, uint64_t time_ns)
{
	uint64_t gain_ns = 0;

	ARRAY_EACH(step, *steps)
		gain_ns += step->time_ns <= time_ns ? step->gained_ns : 0;
	return gain_ns;
}

struct clock_watch clock_watch_start(clockid_t clock)
{
	return (struct clock_watch){ clock, clock_offset_ns(clock), clock_now_ns() };
}

bool clock_watch_poll(struct clock_watch *watch, struct clock_step *step)
{
	/* In this order, being pre-empted between the two cannot look like a step. */
	const uint64_t other_ns = clock_read_ns(watch->clock), now_ns = clock_now_ns();
	const struct clock_watch last = *watch;

	watch->seen_ns = now_ns;
	if ((int64_t)(other_ns - now_ns) - last.offset_ns < (int64_t)LEAST_STEP_NS)
		return false;
	watch->offset_ns = clock_offset_ns(watch->clock);
	*step = (struct clock_step){ last.seen_ns + (now_ns - last.seen_ns) / 2,
				     (uint64_t)(watch->offset_ns - last.offset_ns) };
	return watch->offset_ns > last.offset_ns;
}

uint64_t shown_clock_stored_ns(const struct shown_clock *clock, uint64_t shown_ns)
{
	uint64_t roughly_ns = shown_ns - (uint64_t)clock->offset_ns;

	ARRAY_EACH(step, clock->steps) {
		if ((int64_t)(roughly_ns - step->time_ns) < 0)
			break;
		if (roughly_ns - step->time_ns < step->gained_ns)
			return step->time_ns;
		roughly_ns -= step->gained_ns;
	}
	return roughly_ns + shown_ns - shown_clock_ns(clock, roughly_ns);
}

static uint64_t ordered_ticks(void)
{
	machine_finish_loads();
	return machine_ticks();
}

/* The tightest of a few tries, so that an interrupt cannot skew it. */
static struct clock_pair read_pair(void)
{
	struct clock_pair best = { 0 };
	uint64_t best_width = UINT64_MAX;

	for (int try = 0; try < 4; try++) {
		const uint64_t before = ordered_ticks();
		const uint64_t ns = clock_now_ns();
		const uint64_t after = ordered_ticks();
		const uint64_t boot_ns = clock_read_ns(CLOCK_BOOTTIME);
		const uint64_t width = ordered_ticks() - before;

		if (width <= best_width) {
			best_width = width;
			best = (struct clock_pair){ before + (after - before) / 2, ns,
						    (int64_t)(boot_ns - ns) };
		}
	}
	return best;
}

void tick_clock_init(struct tick_clock *clock, bool is_tsc)
{
	*clock = (struct tick_clock){ .is_tsc = is_tsc, .ns_per_tick = UINT64_C(1) << 32 };
	if (is_tsc)
		clock->latest = clock->base = clock->next_base = read_pair();
	if (is_tsc && machine_ticks_per_second())
		clock->ns_per_tick = (NS_PER_S << 32) / machine_ticks_per_second();
	tick_clock_update(clock);
}

static uint64_t ticks_in(const struct tick_clock *clock, uint64_t span_ns)
{
	return (uint64_t)(((unsigned __int128)span_ns << 32) / MAX(clock->ns_per_tick, 1));
}

/*
 * The kernel may take the length of a suspend from a clock of whole seconds, and so miss a short
 * one. That shows in the ticks, by more than NTP can steer.
 */
static bool is_past_break(const struct tick_clock *clock, struct clock_pair now)
{
	const struct clock_pair last = clock->latest;
	const uint64_t span_ns = now.ns - last.ns;
	const int64_t excess_ticks = (int64_t)(now.ticks - last.ticks - ticks_in(clock, span_ns));
	const bool has_rate = last.ns - clock->base.ns >= LEAST_STEP_NS;

	return now.slept_ns - last.slept_ns >= (int64_t)LEAST_STEP_NS ||
	       (has_rate &&
		imaxabs(excess_ticks) > (int64_t)ticks_in(clock, LEAST_STEP_NS + span_ns / 4));
}

void tick_clock_update(struct tick_clock *clock)
{
	if (!clock->is_tsc) {
		clock->latest.ticks = clock->latest.ns = clock_now_ns();
		return;
	}

	const struct clock_pair now = read_pair();

	if (is_past_break(clock, now)) {
		const uint64_t jump_ticks = now.ticks - clock->latest.ticks -
					    ticks_in(clock, now.ns - clock->latest.ns);

		/* The bases jump too, which keeps the rate. */
		clock->base.ticks += jump_ticks;
		clock->next_base.ticks += jump_ticks;
		clock->before_break = clock->latest;
		clock->after_break = now;
	}
	clock->latest = now;

	const int64_t ticks = (int64_t)(now.ticks - clock->base.ticks);

	if (ticks > 0 && (now.ns - clock->base.ns >= STATED_RATE_NS || !machine_ticks_per_second()))
		clock->ns_per_tick =
			(uint64_t)(((__int128)(now.ns - clock->base.ns) << 32) / ticks);
	if (now.ns - clock->next_base.ns > RATE_WINDOW_NS) {
		clock->base = clock->next_base;
		clock->next_base = now;
	}
	clock->ahead_ticks = ticks_in(clock, NEAR_AHEAD_NS);
	clock->behind_ticks =
		MIN(ticks_in(clock, NEAR_BEHIND_NS), now.ticks - clock->after_break.ticks);
}

uint64_t tick_clock_far_to_ns(struct tick_clock *clock, uint64_t ticks)
{
	if (machine_ticks() - clock->latest.ticks > clock->ahead_ticks)
		tick_clock_update(clock);

	const struct clock_pair before = clock->before_break, after = clock->after_break;
	const int64_t distance = clock_pair_distance(clock->latest, ticks);
	/* How far the ticks lie outside all that has been read since the break. */
	const int64_t outside = distance > 0
					? distance - (int64_t)clock->ahead_ticks
					: -distance - (int64_t)(clock->latest.ticks - after.ticks);

	if (!after.ns || outside <= imaxabs(clock_pair_distance(before, ticks)))
		return tick_clock_ns_from(clock, clock->latest, ticks);
	return MIN(tick_clock_ns_from(clock, before, ticks), after.ns);
}

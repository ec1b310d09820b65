#include "event/clock.h"

#include <inttypes.h>
#include <x86intrin.h>

#include "base/duration.h"
#include "base/file.h"

/* The rate is taken over one to two of these: long against jitter, short against NTP's steering. */
#define RATE_WINDOW_NS (250 * NS_PER_MS)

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
			listed |= strcmp(word, "tsc") == 0;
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

static uint64_t ordered_ticks(void)
{
	_mm_lfence();
	return __rdtsc();
}

/* The tightest of a few tries, so that an interrupt cannot skew it. */
static struct clock_pair read_pair(void)
{
	struct clock_pair best = { 0 };
	uint64_t best_width = UINT64_MAX;

	for (int try = 0; try < 4; try++) {
		const uint64_t before = ordered_ticks();
		const uint64_t ns = clock_now_ns();
		const uint64_t width = ordered_ticks() - before;

		if (width <= best_width) {
			best_width = width;
			best = (struct clock_pair){ before + width / 2, ns };
		}
	}
	return best;
}

void tick_clock_init(struct tick_clock *clock, bool is_tsc)
{
	*clock = (struct tick_clock){ .is_tsc = is_tsc, .ns_per_tick = UINT64_C(1) << 32 };
	if (is_tsc)
		clock->base = clock->next_base = read_pair();
	tick_clock_update(clock);
}

void tick_clock_update(struct tick_clock *clock)
{
	if (!clock->is_tsc) {
		clock->latest.ticks = clock->latest.ns = clock_now_ns();
		return;
	}
	clock->latest = read_pair();

	const int64_t ticks = (int64_t)(clock->latest.ticks - clock->base.ticks);

	if (ticks > 0)
		clock->ns_per_tick =
			(uint64_t)(((__int128)(clock->latest.ns - clock->base.ns) << 32) / ticks);
	if (clock->latest.ns - clock->next_base.ns > RATE_WINDOW_NS) {
		clock->base = clock->next_base;
		clock->next_base = clock->latest;
	}
}

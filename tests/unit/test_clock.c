/* The conversion of ticks when the TSC jumps in a suspend, against CLOCK_MONOTONIC itself. */
#include "unit.h"

#include "base/duration.h"
#include "event/clock.h"
#include "runtime/machine.h"

#define TOLERANCE_NS (100 * NS_PER_US)

struct stamp {
	uint64_t from_ns, ticks, to_ns;
};

static struct stamp stamp_now(void)
{
	struct stamp stamp = { clock_now_ns() };

	machine_finish_loads();
	stamp.ticks = machine_ticks();
	stamp.to_ns = clock_now_ns();
	return stamp;
}

static void spin(uint64_t span_ns)
{
	for (const uint64_t end_ns = clock_now_ns() + span_ns; clock_now_ns() < end_ns;)
		continue;
}

static void check(struct tick_clock *clock, struct stamp stamp)
{
	assert_in_range(tick_clock_to_ns(clock, stamp.ticks), stamp.from_ns - TOLERANCE_NS,
			stamp.to_ns + TOLERANCE_NS);
}

/* The TSC cannot be moved, so all that was read from it is moved the other way. */
static void cross_suspend(int64_t jump_s, bool is_updated)
{
	struct tick_clock clock;

	tick_clock_init(&clock, true);
	spin(10 * NS_PER_MS);

	struct stamp early = stamp_now();

	tick_clock_update(&clock);
	spin(2 * NS_PER_MS);

	struct stamp late = stamp_now();
	const uint64_t jump = (uint64_t)jump_s * ((NS_PER_S << 32) / clock.ns_per_tick);
	uint64_t *const moved[] = { &early.ticks, &late.ticks, &clock.latest.ticks,
				    &clock.base.ticks, &clock.next_base.ticks };

	for (size_t i = 0; i < COUNT_OF(moved); i++)
		*moved[i] -= jump;

	const struct stamp resumed = stamp_now();

	spin(2 * NS_PER_MS);
	if (is_updated)
		tick_clock_update(&clock);
	for (int round = 0; round < 3; round++) {
		check(&clock, resumed);
		check(&clock, early);
		check(&clock, late);
		spin(2 * NS_PER_MS);
		check(&clock, stamp_now());
		tick_clock_update(&clock);
	}
}

TEST(ticks_of_both_sides_of_a_suspend_are_converted)
{
	/* The longest is more than the 48 bits of a cell hold. Those below zero are resets. */
	static const int64_t jumps_s[] = { 30, 28800, 200000, -30, -28800 };

	if (!clock_tsc_is_reliable())
		skip();
	for (size_t i = 0; i < COUNT_OF(jumps_s); i++) {
		cross_suspend(jumps_s[i], true);
		cross_suspend(jumps_s[i], false);
	}
}

TEST(a_shown_clock_steps_at_each_suspend)
{
	struct clock_step steps[] = { { 2000, 500 }, { 3000, 70 } };
	const struct shown_clock clock = { 1000, 4000, 10, 0, { steps, COUNT_OF(steps) } };
	static const uint64_t times[][2] = {
		{ 1999, 2009 }, { 2000, 2510 }, { 2999, 3509 }, { 3000, 3580 }, { 4000, 4580 }
	};

	for (size_t i = 0; i < COUNT_OF(times); i++) {
		assert_int_equal(shown_clock_ns(&clock, times[i][0]), times[i][1]);
		assert_int_equal(shown_clock_stored_ns(&clock, times[i][1]), times[i][0]);
	}
	assert_int_equal(shown_clock_stored_ns(&clock, 2300), 2000);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
						    ticks_of_both_sides_of_a_suspend_are_converted),
					    cmocka_unit_test(a_shown_clock_steps_at_each_suspend) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}

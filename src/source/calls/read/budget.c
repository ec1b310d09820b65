#include "source/calls/read/budget.h"

#include "base/duration.h"
#include "event/clock.h"
#include "pipeline/extent_notes.h"
#include "runtime/machine.h"
#include "source/calls/plan/detail.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

enum {
	CLOCK_READS = 128,
	CLOCK_ROUNDS = 8,
	CHECK_SPACING = 10
};

#define CHECK_NS (10 * NS_PER_MS)
/* A burst may use the share of this much time at once. */
#define BURST_NS (200 * NS_PER_MS)
/* A call costs this many readings of the clock, as docs/performance.md measures. */
#define READS_PER_CALL 2.5
/* Dropping goes this far under the share, so that it is seldom needed. */
#define HEADROOM 0.6

static double measure_clock_ns(bool uses_tsc)
{
	uint64_t best_ns = UINT64_MAX;

	for (int round = 0; round < CLOCK_ROUNDS; round++) {
		const uint64_t start_ns = clock_now_ns();

		for (int i = 0; i < CLOCK_READS; i++) {
			const volatile uint64_t reading =
				uses_tsc ? machine_ticks() : clock_now_ns();

			(void)reading;
		}

		const uint64_t elapsed_ns = clock_now_ns() - start_ns;

		best_ns = MIN(best_ns, elapsed_ns);
	}
	return (double)best_ns / CLOCK_READS;
}

void budget_init(struct budget *budget, double share, bool uses_tsc)
{
	*budget = (struct budget){ .share = share,
				   .call_ns = READS_PER_CALL * measure_clock_ns(uses_tsc),
				   .credit_ns = share * BURST_NS,
				   .checked_ns = clock_now_ns(),
				   .retry_after_ns = CHECK_NS };
}

bool budget_is_due(const struct budget *budget, uint64_t now_ns)
{
	return budget->share > 0 && now_ns >= budget->due_ns;
}

/* Since the last check. The last moments of a process that has ended cannot be read. */
static uint64_t read_cpu_ns(struct budget *budget, const struct pid_list *processes,
			    uint64_t elapsed_ns)
{
	struct map read = { 0 };
	uint64_t total_ns = 0;
	size_t known = 0;

	ARRAY_EACH(pid, processes->pids) {
		const uint64_t before_ns = (uintptr_t)map_get(&budget->cpu_ns, (uint64_t)*pid);
		struct timespec used;
		clockid_t clock;

		if (clock_getcpuclockid(*pid, &clock) != 0 || clock_gettime(clock, &used) < 0)
			continue;

		const uint64_t used_ns =
			(uint64_t)used.tv_sec * NS_PER_S + (uint64_t)used.tv_nsec + 1;

		/* One that is attached to has run for long before. */
		total_ns +=
			before_ns ? used_ns - MIN(before_ns, used_ns) : MIN(used_ns, elapsed_ns);
		known += before_ns != 0;
		map_put(&read, (uint64_t)*pid, (void *)(uintptr_t)used_ns);
	}
	if (known < budget->cpu_ns.count)
		total_ns = MAX(total_ns, elapsed_ns);
	map_free(&budget->cpu_ns, NULL);
	budget->cpu_ns = read;
	return total_ns;
}

/* Returns the cost of the calls since the last count; the second result is that of dropped ones. */
static double count_calls(struct budget *budget, const struct library *library, double *dropped_ns)
{
	const uint64_t before = budget->calls, dropped_before = budget->dropped_calls;

	budget->calls = budget->dropped_calls = 0;
	ARRAY_EACH(callee, library->callees) {
		budget->calls += callee->calls;
		budget->dropped_calls += callee->is_dropped ? callee->calls : 0;
	}
	*dropped_ns = (double)(budget->dropped_calls - dropped_before) * budget->call_ns;
	return (double)(budget->calls - before) * budget->call_ns;
}

static void start_judging(struct budget *budget, struct library *library)
{
	ARRAY_EACH(callee, library->callees)
		callee->judged_calls = callee->calls;
	budget->own_ns = 0;
}

static bool may_drop(struct library *library, const struct callee *callee)
{
	const struct callee_detail *detail = callee->detail;

	return !(callee->traits & ~(TRAIT_IMPORT | TRAIT_HAS_VALUES | TRAIT_JUMPS | TRAIT_LOOPS)) &&
	       !(detail && (detail->marks.rules || detail->probe.size)) &&
	       !choice_names(library->choice,
			     &(struct function){ callee->name, callee->address,
						 .aliases = callee->aliases },
			     callee->module->plan->path);
}

static uint64_t recent_calls(const struct callee *callee)
{
	return callee->calls - callee->judged_calls;
}

static int compare_heat(const void *a, const void *b)
{
	const uint64_t left = recent_calls(*(struct callee *const *)a),
		       right = recent_calls(*(struct callee *const *)b);

	return (left < right) - (left > right);
}

static void drop(struct library *library, struct callee *callee, pid_t pid, uint64_t now_ns)
{
	const char *name = callee->name ? callee->name : "";
	const struct event note = {
		&schema_dropped,	   now_ns, 0, (uint32_t)pid, EVENT_NO_CPU, 0,
		{ { strlen(name), name } }
	};

	callee->is_dropped = true;
	/* A filter may have hidden all its calls so far. */
	extent_write_dropped(library->pipeline, library_name_callee(library, callee, NULL), now_ns);
	pipeline_event(library->pipeline, &note);
}

/* A function that is called this often cannot be a long one. */
static bool drop_hottest(struct budget *budget, struct library *library, pid_t pid, uint64_t now_ns)
{
	const double allowed = HEADROOM * budget->share * (double)budget->own_ns / budget->call_ns;
	ARRAY(struct callee *) hot = { 0 };
	uint64_t calls = 0, staying = 0;
	bool has_dropped = false;

	ARRAY_EACH(callee, library->callees) {
		if (callee->is_dropped || !recent_calls(callee))
			continue;
		if (may_drop(library, callee)) {
			ARRAY_PUSH(hot, callee);
			calls += recent_calls(callee);
		} else {
			staying += recent_calls(callee);
		}
	}
	ARRAY_SORT(hot, compare_heat);
	budget->is_exceeded |= (double)staying * HEADROOM > allowed;

	/* When those that stay use it all, dropping the rare ones too would gain nothing. */
	const double left = MAX(allowed - (double)staying, allowed / 4);

	for (size_t i = 0; i < hot.count && (double)calls > left; i++) {
		calls -= recent_calls(hot.items[i]);
		drop(library, hot.items[i], pid, now_ns);
		has_dropped = true;
	}
	free(hot.items);
	return has_dropped;
}

bool budget_check(struct budget *budget, struct library *library, const struct pid_list *processes,
		  uint64_t now_ns)
{
	const double cpu_ns = (double)read_cpu_ns(budget, processes, now_ns - budget->checked_ns);
	double dropped_ns;
	const double cost_ns = count_calls(budget, library, &dropped_ns),
		     own_ns = MAX(cpu_ns - cost_ns, cpu_ns / 8);

	budget->checked_ns = now_ns;
	/* Listing the processes of a program with many threads is slow. */
	budget->due_ns = now_ns + MAX(CHECK_NS, CHECK_SPACING * (clock_now_ns() - now_ns));
	budget->own_ns += (uint64_t)own_ns;
	budget->credit_ns += budget->share * own_ns - cost_ns;
	if (budget->credit_ns >= budget->share * BURST_NS) {
		budget->credit_ns = budget->share * BURST_NS;
		start_judging(budget, library);
	}
	if (budget->credit_ns < 0 && processes->pids.count) {
		const bool has_dropped =
			drop_hottest(budget, library, processes->pids.items[0], now_ns);

		budget_settle(budget, library);
		budget->credit_ns = budget->share * BURST_NS / 4;
		if (has_dropped)
			return true;
	}
	/* A process was missed: it was just forked, or could not be held. */
	if (dropped_ns <= budget->share * own_ns / 4 || now_ns < budget->retry_ns)
		return false;
	budget->retry_ns = now_ns + budget->retry_after_ns;
	budget->retry_after_ns *= 2;
	return true;
}

void budget_settle(struct budget *budget, struct library *library)
{
	double dropped_ns;

	count_calls(budget, library, &dropped_ns);
	start_judging(budget, library);
}

void budget_finish(struct budget *budget, struct library *library)
{
	size_t dropped = 0;

	budget_settle(budget, library);
	ARRAY_EACH(callee, library->callees)
		dropped += callee->is_dropped;
	pipeline_property(library->pipeline, "calls.count", "%" PRIu64, budget->calls);
	pipeline_property(library->pipeline, "calls.cost_ps", "%.0f", budget->call_ns * 1000);
	if (dropped)
		notice("--overhead dropped %zu function%s (see `weft info`)", dropped,
		       dropped == 1 ? "" : "s");
	if (budget->is_exceeded)
		notice("--overhead did not hold: functions that a filter or a selector names cost "
		       "more");
	map_free(&budget->cpu_ns, NULL);
}

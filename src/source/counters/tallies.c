#include "source/counters/tallies.h"

#include "kernel/perf_counts.h"

#define TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

static bool is_for_core_kinds(const struct perf_spec *spec)
{
	struct pmus pmus;

	pmus_find(&pmus, &spec->attributes, spec->names_pmu);
	return pmus.items[0].is_core_kind;
}

/* A group cannot hold two kinds of core's events, so a leader of no kind is opened on each core. */
static bool needs_each_cpu(const struct perf_spec *leader, const struct perf_specs *specs)
{
	for (const struct perf_spec *member = leader + 1;
	     member < specs->events.items + specs->events.count && member->follows; member++)
		if (is_for_core_kinds(member))
			return !is_for_core_kinds(leader);
	return false;
}

int tallies_open(struct tallies *tallies, struct perf_specs *specs, struct counter_scope scope,
		 bool is_per_cpu, struct error *error)
{
	const struct counters *leaders = NULL;
	bool is_on_each_cpu = false;
	struct pmus pmus;

	ARRAY_RESERVE(tallies->events, specs->events.count);
	ARRAY_EACH(spec, specs->events) {
		struct tallied_event *event = &tallies->events.items[tallies->events.count++];
		const bool is_grouped =
			spec->follows ||
			(spec + 1 < specs->events.items + specs->events.count && spec[1].follows);

		event->spec = spec;
		spec->attributes.read_format =
			TIMES | (is_grouped ? PERF_FORMAT_GROUP | PERF_FORMAT_ID : 0);
		leaders = spec->follows ? leaders : NULL;

		int result = counters_settle(spec, !scope.threads, &pmus, &event->problem);

		if (result == -ENOTSUP)
			continue;
		if (result < 0) {
			*error = event->problem;
			return result;
		}
		if (!leaders)
			is_on_each_cpu = is_per_cpu || needs_each_cpu(spec, specs);
		result = counters_open_on(&event->counters, spec->attributes, &pmus, scope,
					  is_on_each_cpu, leaders);
		if (result == -ENXIO) {
			counters_explain(result, "count", spec->name, &pmus, &event->problem);
			continue;
		}
		if (result < 0)
			return leaders && result != -EXDEV
				       ? error_system(error, -result,
						      "cannot count %s in its group", spec->name)
				       : counters_explain(result, "count", spec->name, &pmus,
							  error);
		event->is_pooled =
			scope.threads && !scope.cpus && !is_per_cpu &&
			(is_on_each_cpu || pmus.items[0].is_core_kind ||
			 (leaders && leaders->opened.count && leaders->opened.items[0].core_kind));
		/* The first of a group that the machine has leads it. */
		spec->follows = leaders;
		leaders = leaders ? leaders : &event->counters;
		ARRAY_RESERVE(event->changes, event->counters.opened.count);
		ARRAY_RESERVE(event->totals, event->counters.opened.count);
	}
	return 0;
}

static bool is_beside(const struct counter *counter, const struct counter *leader)
{
	return counter->tid == leader->tid && counter->cpu == leader->cpu &&
	       counter->core_kind == leader->core_kind;
}

/* Returns whether it has a counter in that leader's group. */
static bool update(struct tallied_event *event, const struct counter *leader,
		   const struct perf_counts *counts, size_t member)
{
	for (size_t i = 0; i < event->counters.opened.count && member < counts->count; i++) {
		const struct counter *counter = &event->counters.opened.items[i];
		struct raw_tally *total = &event->totals.items[i];

		if (!is_beside(counter, leader))
			continue;

		const uint64_t enabled_ns = counts->enabled_ns - total->enabled_ns,
			       running_ns = counts->running_ns - total->running_ns;
		const uint32_t type = event->spec->attributes.type;
		/* A thread's counter for one CPU also stands still while the thread runs on
		 * another. */
		const bool is_shared = type != PERF_TYPE_SOFTWARE && type != PERF_TYPE_TRACEPOINT &&
				       (counter->tid < 0 || counter->cpu < 0) && !event->is_pooled;
		const uint64_t value = counts->members[member].value;

		event->changes.items[i] =
			(struct tally){ perf_count_scaled(value - total->value,
							  is_shared ? enabled_ns : 0, running_ns),
					is_shared || event->is_pooled ? enabled_ns : running_ns,
					running_ns };
		*total = (struct raw_tally){ value, counts->enabled_ns, counts->running_ns };
		return true;
	}
	return false;
}

/*
 * Each of a thread's counters is enabled whenever the thread runs, but counts only on its own
 * cores. Only the time that none of them counted was lost to sharing the hardware. If some cores
 * have no counter, that time cannot be told from the time on those, and nothing is scaled.
 */
static void pool_threads(struct tallied_event *event)
{
	const struct counter *counters = event->counters.opened.items;
	struct tally *changes = event->changes.items;

	for (size_t first = 0, end = 0; first < event->counters.opened.count; first = end) {
		struct tally sum = { .enabled_ns = UINT64_MAX };

		for (;
		     end < event->counters.opened.count && counters[end].tid == counters[first].tid;
		     end++) {
			sum = (struct tally){ sum.value + changes[end].value,
					      MIN(sum.enabled_ns, changes[end].enabled_ns),
					      sum.running_ns + changes[end].running_ns };
			changes[end] = (struct tally){ 0 };
		}
		sum.enabled_ns = MAX(sum.enabled_ns, sum.running_ns);
		if (!event->counters.is_partial)
			sum.value = perf_count_scaled((uint64_t)sum.value, sum.enabled_ns,
						      sum.running_ns);
		changes[first] = sum;
	}
}

/* A group is read at once, through its leader. */
void tallies_read(struct tallies *tallies)
{
	struct tallied_event *end = tallies->events.items + tallies->events.count;
	struct perf_counts counts;

	ARRAY_EACH(event, tallies->events) {
		ARRAY_EACH(leader, event->counters.opened) {
			if (event->spec->follows ||
			    perf_counts_read(&counts, leader->fd,
					     event->spec->attributes.read_format) < 0)
				continue;

			size_t member = 0;

			for (struct tallied_event *next = event;
			     next < end && (next == event || next->spec->follows); next++)
				member += update(next, leader, &counts, member);
		}
		if (event->is_pooled)
			pool_threads(event);
	}
}

struct tally tallies_sum(const struct tallied_event *event, int cpu)
{
	struct tally sum = { 0 };

	for (size_t i = 0; i < event->counters.opened.count; i++) {
		const struct tally *change = &event->changes.items[i];

		if (cpu < 0 || event->counters.opened.items[i].cpu == cpu)
			sum = (struct tally){ sum.value + change->value,
					      sum.enabled_ns + change->enabled_ns,
					      sum.running_ns + change->running_ns };
	}
	return sum;
}

void tallies_close(struct tallies *tallies)
{
	ARRAY_EACH(event, tallies->events) {
		counters_close(&event->counters);
		free(event->changes.items);
		free(event->totals.items);
	}
	free(tallies->events.items);
}

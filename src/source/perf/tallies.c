#include "source/perf/tallies.h"

#include "kernel/perf_counts.h"

#define TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

int tallies_open(struct tallies *tallies, struct perf_specs *specs, struct counter_scope scope,
		 bool is_per_cpu, struct error *error)
{
	const struct counters *leaders = NULL;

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

		int result = counters_settle(spec, !scope.threads, &event->problem);

		if (result == -ENOTSUP)
			continue;
		if (result < 0)
			*error = event->problem;
		else if ((result = counters_open(&event->counters, spec->attributes, scope,
						 is_per_cpu, leaders)) < 0)
			error_system(error, -result,
				     leaders ? "cannot count %s in its group" : "cannot count %s",
				     spec->name);
		if (result < 0)
			return result;
		/* The first of a group that the machine has leads it. */
		spec->follows = leaders;
		leaders = leaders ? leaders : &event->counters;
		ARRAY_RESERVE(event->changes, event->counters.opened.count);
		ARRAY_RESERVE(event->totals, event->counters.opened.count);
	}
	return 0;
}

static void update(struct tallied_event *event, const struct counter *leader,
		   const struct perf_counts *counts, size_t member)
{
	for (size_t i = 0; i < event->counters.opened.count && member < counts->count; i++) {
		const struct counter *counter = &event->counters.opened.items[i];
		struct raw_tally *total = &event->totals.items[i];

		if (counter->tid != leader->tid || counter->cpu != leader->cpu)
			continue;

		const uint64_t enabled_ns = counts->enabled_ns - total->enabled_ns,
			       running_ns = counts->running_ns - total->running_ns;
		const uint32_t type = event->spec->attributes.type;
		/* A thread's counter for one CPU also stands still while the thread runs on
		 * another. */
		const bool is_shared = type != PERF_TYPE_SOFTWARE && type != PERF_TYPE_TRACEPOINT &&
				       (counter->tid < 0 || counter->cpu < 0);
		const uint64_t value = counts->members[member].value;

		event->changes.items[i] =
			(struct tally){ perf_count_scaled(value - total->value,
							  is_shared ? enabled_ns : 0, running_ns),
					is_shared ? enabled_ns : running_ns, running_ns };
		*total = (struct raw_tally){ value, counts->enabled_ns, counts->running_ns };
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
				if (next->counters.opened.count)
					update(next, leader, &counts, member++);
		}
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

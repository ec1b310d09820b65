/* The change of each counter on each CPU. */
#include "source/collect/module.h"
#include "source/counters/tallies.h"

struct perfcounter {
	struct tallies tallies;
	size_t shown; /* the two after these are for the ipc */
};

static int start(struct polled *module, struct error *error)
{
	struct perfcounter *state = module->state = memory_zeroed(1, sizeof(*state));
	struct counter_list *list = &module->config->counters;
	size_t working = 0;

	state->shown = list->specs.events.count;
	if (list->has_ipc)
		perf_specs_add(&list->specs, "{cycles,instructions}", error);

	const int result = tallies_open(&state->tallies, &list->specs, module->scope, true, error);

	for (size_t i = 0; result == 0 && i < state->tallies.events.count; i++) {
		const struct error *problem = &state->tallies.events.items[i].problem;

		working += !problem->text[0];
		if (problem->text[0] && i <= state->shown)
			notice("%s: %s",
			       i < state->shown ? "perfcounter" : "perfcounter has no ipc",
			       problem->text);
	}
	tallies_read(&state->tallies);
	return result == 0 && !working
		       ? error_set(error, ENOTSUP, "this machine has none of its counters")
		       : result;
}

static void put(struct polled *module, int cpu, uint64_t now_ns, struct series_point point)
{
	SCOPED char *name = string_format("%s #%d", point.name, cpu);

	point.name = name;
	readings_put_point(&module->readings, (struct series_owner){ "host", 0, "CPU counters" },
			   now_ns, point);
}

static bool is_on_cpu(const struct tallied_event *event, int cpu)
{
	ARRAY_EACH(counter, event->counters.opened)
		if (counter->cpu == cpu)
			return true;
	return false;
}

static void read_cpu(struct polled *module, int cpu, uint64_t now_ns)
{
	const struct perfcounter *state = module->state;
	const struct tallied_event *events = state->tallies.events.items;

	for (const struct tallied_event *event = events; event < events + state->shown; event++) {
		const struct tally change = tallies_sum(event, cpu);

		/* One that never had the hardware has no value, which is not a zero. */
		if (is_on_cpu(event, cpu) && (change.running_ns || !change.enabled_ns))
			put(module, cpu, now_ns,
			    (struct series_point){ event->spec->name,
						   perf_spec_is_clock(event->spec) ? "ns" : "count",
						   "change", change.value });
	}
	if (state->tallies.events.count == state->shown ||
	    !is_on_cpu(&events[state->shown + 1], cpu))
		return;

	const double cycles = tallies_sum(&events[state->shown], cpu).value;

	if (cycles > 0)
		put(module, cpu, now_ns,
		    (struct series_point){ "ipc", "instructions/cycle", "level",
					   tallies_sum(&events[state->shown + 1], cpu).value /
						   cycles });
}

static void read_all(struct polled *module, uint64_t now_ns, bool is_last)
{
	struct perfcounter *state = module->state;
	struct cpus opened = { 0 };

	(void)is_last;
	tallies_read(&state->tallies);
	ARRAY_EACH(event, state->tallies.events)
		ARRAY_EACH(counter, event->counters.opened)
			cpus_add(&opened, counter->cpu);
	for (int cpu = 0; cpu < CPU_LIMIT; cpu++)
		if (cpus_hold(&opened, cpu))
			read_cpu(module, cpu, now_ns);
}

static void destroy(struct polled *module)
{
	tallies_close(&((struct perfcounter *)module->state)->tallies);
}

const struct module_type perfcounter_module = { MODULE_COUNTERS, start, read_all, NULL, destroy };

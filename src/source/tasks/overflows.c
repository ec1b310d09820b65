#include "source/tasks/overflows.h"

enum {
	DEFAULT_HZ = 1000
};

/* The kernel's own events are rare enough to show each. Time and the CPU's events are not. */
static void set_rate(struct perf_spec *spec, const struct chosen *item)
{
	struct perf_event_attr *attributes = &spec->attributes;
	const bool shows_each = attributes->type == PERF_TYPE_SOFTWARE && !perf_spec_is_clock(spec);

	if (item->period || item->frequency || !attributes->sample_period) {
		attributes->freq = !item->period && (item->frequency || !shows_each);
		attributes->sample_period = item->period      ? item->period
					    : item->frequency ? item->frequency
					    : shows_each      ? 1
							      : DEFAULT_HZ;
	}
}

static int add_counter(struct overflows *overflows, const struct chosen *item, struct error *error)
{
	struct perf_specs specs = { 0 };
	struct pmus pmus;

	for (size_t i = 0; i < overflows->count; i++)
		if (strcmp(overflows->items[i].schema.name, item->pattern) == 0)
			return error_set(error, EINVAL, "cannot use the counter %s twice",
					 item->pattern + strlen(COUNTER_PREFIX));
	if (overflows->count == TASKS_COUNTER_LIMIT)
		return error_set(error, EINVAL, "cannot use more than %d counters",
				 TASKS_COUNTER_LIMIT);

	int result = perf_specs_add(&specs, item->pattern + strlen(COUNTER_PREFIX), error);

	if (result == 0) {
		set_rate(specs.events.items, item);
		result = perf_spec_settle(specs.events.items, false, &pmus, error);
	}
	if (result == 0)
		overflows->items[overflows->count++] =
			(struct overflow){ { .name = item->pattern,
					     .class = EVENT_TRACEPOINT,
					     .field_count = 3,
					     .fields = { { "period", FIELD_UNSIGNED, "" },
							 { "ip", FIELD_UNSIGNED, "hex" },
							 { "function", FIELD_TEXT, "" } } },
					   specs.events.items->attributes };
	perf_specs_free(&specs);
	return result;
}

int overflows_find(struct overflows *overflows, const struct trace_choice *choice,
		   struct error *error)
{
	int result = 0;

	ARRAY_EACH(item, choice->items)
		if (result == 0 && item->is_counter)
			result = add_counter(overflows, item, error);
	return result;
}

void overflows_describe(const struct overflows *overflows, const struct tasks_fault *record,
			struct event *event)
{
	const struct value function = event->values[FAULT_FUNCTION];

	event->schema = &overflows->items[record->overflow - OVERFLOW_FIRST_COUNTER].schema;
	event->values[0] = (struct value){ record->period };
	event->values[1] = (struct value){ record->ip };
	event->values[2] = function;
}

#include "import/perf/counted.h"

/* No task has this id. */
#define ALL_TASKS UINT64_MAX

void perf_totals_advance(struct perf_totals *totals, const struct perf_sample *sample,
			 struct perf_counts *growth)
{
	const struct perf_event_attr *attributes = &sample->kind->attributes;
	struct cursor bytes = sample->totals;

	growth->count = 0;
	if (!cursor_left(&bytes) || !(attributes->read_format & PERF_FORMAT_ID))
		return;
	perf_counts_parse(growth, &bytes, attributes->read_format);
	if (growth->has_more && !totals->has_warned)
		notice("only the first %d events of a group are read", PERF_GROUP_LIMIT);
	totals->has_warned |= growth->has_more;

	/* The copies of an inherited event have one id, and each has its own thread's total. */
	struct map *by_id = map_ensure(
		&totals->by_task, attributes->inherit ? sample->tid : ALL_TASKS, sizeof(*by_id));

	for (size_t i = 0; i < growth->count; i++) {
		uint64_t *total = map_ensure(by_id, growth->members[i].id, sizeof(*total));
		const uint64_t value = growth->members[i].value;

		growth->members[i].value = value < *total ? value : value - *total;
		*total = value;
	}
}

static void free_task(void *by_id)
{
	if (by_id)
		map_free(by_id, free);
	free(by_id);
}

void perf_totals_forget(struct perf_totals *totals, uint32_t tid)
{
	free_task(map_remove(&totals->by_task, tid));
}

void perf_totals_free(struct perf_totals *totals)
{
	map_free(&totals->by_task, free_task);
}

void perf_counted_put(struct perf_events *events, const struct perf_sample *sample,
		      const struct perf_counts *growth)
{
	struct perf_sample member = *sample;

	if (!growth->count)
		perf_events_take_sample(events, &member);
	for (size_t i = 0; i < growth->count; i++) {
		member = *sample;
		member.kind = map_get(&events->session->kinds_by_id, growth->members[i].id);
		member.period = growth->members[i].value;
		member.is_counted = true;
		member.is_follower = member.kind != sample->kind;
		if (member.is_follower)
			member.branches = (struct cursor){ 0 };
		if (!member.kind)
			events->session->is_damaged = true;
		else if (member.period)
			perf_events_take_sample(events, &member);
	}
}

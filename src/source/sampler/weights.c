#include "source/sampler/weights.h"

#include "base/duration.h"
#include "base/text.h"

enum {
	SHORTEST_TIMER_NS = 10000 /* the kernel stretches a shorter period, and does not say so */
};

static bool is_clock(const struct perf_event_attr *attributes)
{
	return attributes->type == PERF_TYPE_SOFTWARE &&
	       attributes->config <= PERF_COUNT_SW_TASK_CLOCK;
}

static bool measures_time(const struct perf_kind *kind)
{
	const struct perf_event_attr *attributes = &kind->attributes;

	return is_clock(attributes) ||
	       (attributes->freq && attributes->sample_freq &&
		attributes->type != PERF_TYPE_SOFTWARE && attributes->type != PERF_TYPE_TRACEPOINT);
}

/* Of a name such as cpu_atom/cycles/P, what follows the PMU; or else NULL. */
static const char *after_core_pmu(const struct perf_kind *kind)
{
	return kind->name && text_starts_with(kind->name, "cpu_") ? strchr(kind->name, '/') : NULL;
}

/* On a hybrid CPU, perf makes an event for each kind of core. Together they are one. */
static bool is_same_event(const struct perf_kind *one, const struct perf_kind *other)
{
	const char *rest = after_core_pmu(one), *other_rest = after_core_pmu(other);

	return one == other || (rest && other_rest && strcmp(rest, other_rest) == 0 &&
				strcmp(one->name, other->name) != 0);
}

uint64_t perf_weight_ns(const struct perf_session *session, const struct perf_sample *sample)
{
	const struct perf_event_attr *attributes = &sample->kind->attributes;

	if (!measures_time(sample->kind))
		return 0;
	for (struct perf_kind *const *kind = session->kinds.items;
	     !is_same_event(*kind, sample->kind); kind++)
		if (measures_time(*kind))
			return 0;
	if (!is_clock(attributes))
		return NS_PER_S / attributes->sample_freq;
	return sample->is_counted ? sample->period : MAX(sample->period, SHORTEST_TIMER_NS);
}

/* What a file's events are is known only once their samples have been read. */
static bool is_sampled(const struct perf_kind *kind)
{
	return kind->role == ROLE_SAMPLE ||
	       (kind->role == ROLE_BY_TYPE && kind->schema && kind->schema->class == EVENT_SAMPLE);
}

void perf_weights_set_aside(const struct perf_session *session, struct pipeline *pipeline)
{
	const struct perf_kind *shown = NULL;
	struct buffer names = { 0 };

	ARRAY_EACH(kind, session->kinds)
		if (is_sampled(*kind) &&
		    (!shown || (!measures_time(shown) && measures_time(*kind))))
			shown = *kind;
	ARRAY_EACH(kind, session->kinds)
		if (shown && is_sampled(*kind) && !is_same_event(*kind, shown) &&
		    strcmp((*kind)->name, shown->name) != 0)
			buffer_printf(&names, "%s\n", (*kind)->name);
	if (names.size)
		pipeline_property(pipeline, "samples.aside", "%s", buffer_string(&names));
	buffer_free(&names);
}

#include "query/async_spans.h"

#include "event/packed.h"
#include "query/timeline.h"

struct async_spans {
	struct reading narrowed;
	const struct step_rules *rules;
	struct timeline *timeline; /* NULL once it has ended */
	struct map open;
	size_t position; /* among those that never ended */
	uint64_t end_ns;
	struct async_span current;
};

struct async_spans *async_spans_open(struct reading *reading)
{
	struct async_spans *spans = memory_zeroed(1, sizeof(*spans));
	const struct step_rules *rules = spans->rules = &reading->rules;

	spans->narrowed = (struct reading){ reading->reader,
					    .rules = { .hide_calls = true,
						       .hidden_classes = rules->hidden_classes |
									 ~(1U << EVENT_ASYNC) } };
	spans->end_ns = rules->to_ns
				? rules->to_ns
				: (uint64_t)catalog_number(reading->labels.catalog, "end_ns", 0);
	ARRAY_EACH(schema, reading->labels.catalog->schemas)
		if (schema->class == EVENT_ASYNC && !spans->timeline)
			spans->timeline = timeline_open(&spans->narrowed);
	return spans;
}

/* Returns whether the event ends a span. */
static bool take_event(struct async_spans *spans, const struct event *event)
{
	if (!event_is(event, &schema_async_end) || event->time_ns < spans->rules->from_ns ||
	    (spans->rules->to_ns && event->time_ns > spans->rules->to_ns))
		return false;
	spans->end_ns = MAX(spans->end_ns, event->time_ns);
	spans->current = (struct async_span){ map_remove(&spans->open, event->values[0].number),
					      event->time_ns, event->tid };
	if (!event_ends_async(event))
		map_put(&spans->open, event->values[0].number, event_copy(event));
	return spans->current.begin;
}

const struct async_span *async_spans_next(struct async_spans *spans)
{
	if (spans->timeline)
		free(spans->current.begin);
	for (struct run run; spans->timeline;) {
		if (!timeline_next(spans->timeline, &run)) {
			timeline_close(spans->timeline);
			spans->timeline = NULL;
		} else if (run.first->kind == STEP_INSTANT && take_event(spans, run.batch->event)) {
			return &spans->current;
		}
		spans->current.begin = NULL;
	}
	spans->current =
		(struct async_span){ map_next(&spans->open, &spans->position), spans->end_ns };
	if (!spans->current.begin)
		return NULL;
	/* It may have ended in the gap after its window. */
	ARRAY_EACH(window, store_reader_catalog(spans->narrowed.reader)->windows)
		if (window->to_ns >= spans->current.begin->time_ns)
			spans->current.end_ns = MIN(spans->current.end_ns, window->to_ns);
	return &spans->current;
}

void async_spans_close(struct async_spans *spans)
{
	if (spans && spans->timeline) {
		free(spans->current.begin);
		timeline_close(spans->timeline);
	}
	if (spans) {
		loss_totals_free(&spans->narrowed.losses);
		map_free(&spans->open, free);
	}
	free(spans);
}

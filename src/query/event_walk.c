#include "query/event_walk.h"

#include "query/timeline.h"

void event_walk(struct reading *reading, uint32_t classes, event_visitor *visit, void *context)
{
	const struct step_rules *rules = &reading->rules;
	struct reading narrowed = {
		reading->reader,
		.rules = { .hide_calls = true, .hidden_classes = rules->hidden_classes | ~classes }
	};
	bool has_any = false;
	struct run run;

	ARRAY_EACH(schema, reading->labels.catalog->schemas)
		has_any |= schema->name && (classes >> schema->class % EVENT_CLASS_LIMIT & 1);
	if (!has_any)
		return;

	struct timeline *timeline = timeline_open(&narrowed);

	while (timeline_next(timeline, &run)) {
		const struct event *event = run.batch->event;

		if (event && run.first->kind != STEP_END && event->time_ns >= rules->from_ns &&
		    (!rules->to_ns || event->time_ns <= rules->to_ns))
			visit(context, run.task, event);
	}
	timeline_close(timeline);
	loss_totals_free(&narrowed.losses);
}

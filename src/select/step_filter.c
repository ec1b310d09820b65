/*
 * A frame's opening is held back until something shows that the frame passes: it has lasted long
 * enough, or something inside it has passed. Held frames are therefore always the innermost ones.
 */
#include "select/step_filter.h"

struct frame {
	struct step opening;
	bool hidden;
};

struct step_filter {
	struct step_rules rules;
	const struct catalog *catalog;
	ARRAY(struct frame) frames; /* spans too */
	size_t released;	    /* frames below this have been passed on, unless hidden */
	uint32_t level;		    /* frames that are not hidden */
	uint32_t too_deep;
	ARRAY(struct step) out;
	struct step event_step; /* follows `out` if `event` is set */
	const struct event *event;
};

struct step_filter *step_filter_create(const struct step_rules *rules,
				       const struct catalog *catalog)
{
	if (!rules->hide_imports && !rules->depth && !rules->shortest_ns && !rules->from_ns &&
	    !rules->to_ns)
		return NULL;

	struct step_filter *filter = memory_zeroed(1, sizeof(*filter));

	filter->rules = *rules;
	filter->rules.to_ns = rules->to_ns ? rules->to_ns : UINT64_MAX;
	filter->catalog = catalog;
	return filter;
}

static struct step clipped(const struct step_filter *filter, struct step step)
{
	const struct step_rules *rules = &filter->rules;

	if (step_opens_frame(&step) && step.time_ns < rules->from_ns)
		step.kind = STEP_RESUME;
	if (step_closes_frame(&step) && step.time_ns > rules->to_ns)
		step.kind = STEP_LEAVE;
	step.time_ns = MIN(MAX(step.time_ns, rules->from_ns), rules->to_ns);
	step.start_ns = MIN(MAX(step.start_ns, rules->from_ns), rules->to_ns);
	return step;
}

static void release_held(struct step_filter *filter)
{
	for (; filter->released < filter->frames.count; filter->released++) {
		const struct frame *frame = &filter->frames.items[filter->released];

		if (!frame->hidden && frame->opening.kind != STEP_BEGIN)
			ARRAY_PUSH(filter->out, clipped(filter, frame->opening));
	}
}

static bool passes(const struct step_filter *filter, uint64_t start_ns, uint64_t end_ns)
{
	return end_ns - start_ns >= filter->rules.shortest_ns && end_ns >= filter->rules.from_ns &&
	       start_ns <= filter->rules.to_ns;
}

static void open_frame(struct step_filter *filter, struct step step, bool hidden)
{
	step.depth = (uint16_t)MIN(filter->level, STEP_DEPTH_LIMIT);
	ARRAY_PUSH(filter->frames, (struct frame){ step, hidden });
	filter->level += !hidden;
}

/* Returns whether the closing step passes, and gives it its depth. */
static bool close_frame(struct step_filter *filter, struct step *step)
{
	const struct frame *frame = &filter->frames.items[filter->frames.count - 1];
	const bool was_released = filter->released == filter->frames.count;
	const bool shown =
		!frame->hidden && (was_released || passes(filter, step->start_ns, step->time_ns));

	if (shown)
		release_held(filter);
	step->depth = frame->opening.depth;
	filter->level -= !frame->hidden;
	filter->frames.count--;
	filter->released = MIN(filter->released, filter->frames.count);
	return shown;
}

static void take_frames(struct step_filter *filter, const struct batch *batch)
{
	const struct step_rules *rules = &filter->rules;

	for (size_t i = 0; i < batch->count; i++) {
		struct step step = batch->steps[i];

		if (!step_opens_frame(&step)) {
			if (filter->too_deep)
				filter->too_deep--;
			else if (close_frame(filter, &step))
				ARRAY_PUSH(filter->out, clipped(filter, step));
		} else if (filter->too_deep || (rules->depth && filter->level >= rules->depth)) {
			filter->too_deep++;
		} else {
			const bool is_import =
				filter->catalog->functions.items[step.function].flags &
				FUNCTION_IMPORT;

			open_frame(filter, step,
				   (rules->hide_imports && is_import) ||
					   step.time_ns > rules->to_ns);
		}
	}
}

static void take_event(struct step_filter *filter, const struct batch *batch)
{
	const struct event *event = batch->event;
	struct step step = batch->steps[0];
	const bool in_range =
		step.time_ns >= filter->rules.from_ns && step.time_ns <= filter->rules.to_ns;
	bool shown;

	if (step.kind == STEP_END) {
		shown = close_frame(filter, &step);
	} else if (step.kind == STEP_INSTANT) {
		step.depth = (uint16_t)MIN(filter->level, STEP_DEPTH_LIMIT);
		shown = in_range && (event->schema->class <= EVENT_NOTE || !filter->too_deep);
	} else {
		shown = !filter->too_deep &&
			passes(filter, event->time_ns, event->time_ns + event->duration_ns);
		open_frame(filter, step, !shown);
		step = filter->frames.items[filter->frames.count - 1].opening;
	}
	if (!shown)
		return;
	if (step.kind != STEP_END)
		release_held(filter);
	filter->event_step = clipped(filter, step);
	filter->event = event;
}

bool step_filter_next(struct step_filter *filter, bool (*source)(void *, struct batch *),
		      void *context, struct batch *batch)
{
	filter->out.count = 0;
	while (!filter->out.count && !filter->event) {
		if (!source(context, batch))
			return false;
		if (batch->event)
			take_event(filter, batch);
		else
			take_frames(filter, batch);
	}
	if (filter->out.count) {
		*batch = (struct batch){ filter->out.items, filter->out.count, NULL };
	} else {
		*batch = (struct batch){ &filter->event_step, 1, filter->event };
		filter->event = NULL;
	}
	return true;
}

void step_filter_destroy(struct step_filter *filter)
{
	if (!filter)
		return;
	free(filter->frames.items);
	free(filter->out.items);
	free(filter);
}

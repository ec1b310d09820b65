/*
 * A frame's opening is held back until something shows that the frame passes: it has lasted long
 * enough, or something inside it has passed. Held frames are therefore always the innermost ones.
 */
#include "select/step_filter.h"

/* What holds for the frames directly inside one. */
struct scope {
	uint32_t levels_left;
	bool is_selected; /* by a RULE_FILTER, or because there is none */
	bool is_excluded; /* by a RULE_NOTRACE */
};

struct frame {
	struct step opening;
	struct scope inside;
	bool hidden, is_sought; /* by a RULE_CALLER, or because there is none */
};

struct step_filter {
	struct step_rules rules;
	ARRAY(struct frame) frames; /* spans too */
	size_t released;	    /* frames below this have been passed on, unless hidden */
	uint32_t level;		    /* frames that are not hidden */
	struct scope outermost;
	ARRAY(struct step) out;
	struct step event_step; /* follows `out` if `event` is set */
	const struct event *event;
};

struct step_filter *step_filter_create(const struct step_rules *rules)
{
	if (!rules->given && !rules->depth && !rules->shortest_ns && !rules->from_ns &&
	    !rules->to_ns)
		return NULL;

	struct step_filter *filter = memory_zeroed(1, sizeof(*filter));

	filter->rules = *rules;
	filter->rules.to_ns = rules->to_ns ? rules->to_ns : UINT64_MAX;
	filter->rules.depth = rules->depth ? rules->depth : UINT32_MAX;
	filter->outermost =
		(struct scope){ filter->rules.depth, !(rules->given & RULE_FILTER), false };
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

static struct scope scope_of(const struct step_filter *filter)
{
	return filter->frames.count ? filter->frames.items[filter->frames.count - 1].inside
				    : filter->outermost;
}

static void push(struct step_filter *filter, struct frame frame)
{
	frame.opening.depth = (uint16_t)MIN(filter->level, STEP_DEPTH_LIMIT);
	ARRAY_PUSH(filter->frames, frame);
	filter->level += !frame.hidden;
}

static void open_frame(struct step_filter *filter, const struct step *step, uint8_t marks)
{
	const struct step_rules *rules = &filter->rules;
	struct frame frame = { *step, scope_of(filter), true,
			       !(rules->given & RULE_CALLER) || (marks & RULE_CALLER) };
	struct scope *scope = &frame.inside;

	scope->is_excluded |= (marks & RULE_NOTRACE) != 0;
	if (marks & RULE_FILTER) {
		scope->is_selected = true;
		scope->levels_left = rules->depth;
	}
	if (scope->is_selected && !scope->is_excluded && scope->levels_left &&
	    !(marks & RULE_HIDE) && step->time_ns <= rules->to_ns) {
		frame.hidden = false;
		scope->levels_left--;
	}
	push(filter, frame);
}

/* Returns whether the closing step is shown, and gives it its depth. */
static bool close_frame(struct step_filter *filter, struct step *step)
{
	const struct frame *frame = &filter->frames.items[filter->frames.count - 1];
	const bool is_kept = filter->released == filter->frames.count ||
			     (frame->is_sought && passes(filter, step->start_ns, step->time_ns));

	/* Even a hidden frame keeps its callers. */
	if (is_kept)
		release_held(filter);
	step->depth = frame->opening.depth;
	filter->level -= !frame->hidden;
	filter->frames.count--;
	filter->released = MIN(filter->released, filter->frames.count);
	return is_kept && !frame->hidden;
}

static void take_step(struct step_filter *filter, struct step step, uint8_t marks)
{
	if (step_opens_frame(&step))
		open_frame(filter, &step, marks);
	else if (close_frame(filter, &step))
		ARRAY_PUSH(filter->out, clipped(filter, step));
}

static void take_frames(struct step_filter *filter, const struct batch *batch)
{
	for (const struct step *step = batch->steps; step < batch->steps + batch->count; step++)
		take_step(filter, *step,
			  filter->rules.given ? filter->rules.functions[step->function] : 0);
}

struct batch step_filter_put(struct step_filter *filter, struct step step, uint8_t marks)
{
	filter->out.count = 0;
	take_step(filter, step, marks);
	return (struct batch){ filter->out.items, filter->out.count, NULL };
}

/* An event is shown where the function that it happened in could be. */
static bool admits_events(const struct step_filter *filter)
{
	const struct scope scope = scope_of(filter);
	const struct frame *frame =
		filter->frames.count ? &filter->frames.items[filter->frames.count - 1] : NULL;

	return scope.is_selected && !scope.is_excluded &&
	       (scope.levels_left || (frame && !frame->hidden)) &&
	       (!(filter->rules.given & RULE_CALLER) || (frame && frame->is_sought));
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
		shown = in_range && (event->schema->class <= EVENT_NOTE || admits_events(filter));
	} else {
		shown = admits_events(filter) &&
			passes(filter, event->time_ns, event->time_ns + event->duration_ns);
		push(filter, (struct frame){ step, scope_of(filter), !shown, shown });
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

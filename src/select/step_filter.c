/*
 * A frame's opening is held back until something shows that the frame passes: it has lasted long
 * enough, or something inside it has passed. Held frames are therefore always the innermost ones.
 */
#include "select/step_filter.h"

#include "base/map.h"
#include "event/request.h"
#include "select/stack_filter.h"

/* What holds for the frames directly inside one. */
struct scope {
	uint64_t shortest_ns;
	uint32_t levels_left, smallest_bytes;
	bool is_selected, is_kernel_selected; /* by a filter, or because there is none */
	bool is_excluded;		      /* by a RULE_NOTRACE */
	bool admits_kernel, admits_events;
	bool is_last_level; /* of the program's frames; a span would take one more */
};

struct frame {
	struct step opening;
	struct scope inside;
	uint32_t values_start; /* in held_values */
	uint16_t met_conditions;
	bool hidden, is_sought; /* by a RULE_CALLER, or because there is none */
	bool is_forced, is_off;
};

struct step_filter {
	struct step_rules rules;
	ARRAY(struct frame) frames; /* spans too */
	struct buffer held_values;
	size_t released; /* frames below this have been passed on, unless hidden */
	uint32_t level;	 /* frames that are not hidden */
	struct scope outermost;
	struct map parked; /* how many stacks were left, by parked_key() */
	ARRAY(struct step) out;
	ARRAY(uint32_t) out_ends;
	struct buffer out_values;
	struct step event_step; /* follows `out` if `event` is set */
	const struct event *event;
	struct event sample; /* with a stack that has been cut down */
	struct buffer stack;
};

bool step_rules_need_filter(const struct step_rules *rules)
{
	return (rules->given & ~(uint32_t)(RULES_FOR_VALUES | RULE_READ | RULE_COLOR)) ||
	       rules->depth || rules->shortest_ns || rules->smallest_bytes || rules->from_ns ||
	       rules->to_ns || rules->switches;
}

static void set_rules(struct step_filter *filter, const struct step_rules *rules)
{
	filter->rules = *rules;
	filter->rules.to_ns = rules->to_ns ? rules->to_ns : UINT64_MAX;
	filter->rules.depth = rules->depth ? rules->depth : UINT32_MAX;
	filter->outermost =
		(struct scope){ .shortest_ns = rules->shortest_ns,
				.levels_left = filter->rules.depth,
				.smallest_bytes = rules->smallest_bytes,
				.is_selected = !(rules->given & RULE_FILTER),
				.is_kernel_selected = !(rules->given & RULE_KERNEL_FILTER),
				.admits_kernel = rules->shows_all_of_kernel,
				.admits_events = step_rules_event_floor(rules) != NO_EVENT_PASSES };
}

struct step_filter *step_filter_create(const struct step_rules *rules)
{
	if (!step_rules_need_filter(rules))
		return NULL;

	struct step_filter *filter = memory_zeroed(1, sizeof(*filter));

	set_rules(filter, rules);
	return filter;
}

static inline struct step clipped(const struct step_filter *filter, struct step step)
{
	const struct step_rules *rules = &filter->rules;

	if (LIKELY(step.start_ns >= rules->from_ns && step.time_ns <= rules->to_ns))
		return step;
	if (step_opens_frame(&step) && step.time_ns < rules->from_ns)
		step.kind = STEP_RESUME;
	if (step_closes_frame(&step) && step.time_ns > rules->to_ns)
		step.kind = STEP_LEAVE;
	step.time_ns = MIN(MAX(step.time_ns, rules->from_ns), rules->to_ns);
	step.start_ns = MIN(MAX(step.start_ns, rules->from_ns), rules->to_ns);
	return step;
}

static inline void pass_on(struct step_filter *filter, const struct step *step,
			   const uint8_t *values, size_t size)
{
	ARRAY_PUSH(filter->out, clipped(filter, *step));
	buffer_put(&filter->out_values, values, size);
	ARRAY_PUSH(filter->out_ends, (uint32_t)filter->out_values.size);
}

static inline void release_held(struct step_filter *filter)
{
	for (; filter->released < filter->frames.count; filter->released++) {
		const struct frame *frame = &filter->frames.items[filter->released];
		const size_t end = filter->released + 1 < filter->frames.count
					   ? frame[1].values_start
					   : filter->held_values.size;

		if (!frame->hidden && frame->opening.kind != STEP_BEGIN)
			pass_on(filter, &frame->opening,
				end ? filter->held_values.data + frame->values_start : NULL,
				end - frame->values_start);
	}
}

static inline bool is_on(const struct step_filter *filter, uint64_t time_ns)
{
	return !filter->rules.switches || trace_switches_are_on(filter->rules.switches, time_ns);
}

static inline bool passes(const struct step_filter *filter, uint64_t start_ns, uint64_t end_ns,
			  uint64_t shortest_ns)
{
	return end_ns - start_ns >= shortest_ns && end_ns >= filter->rules.from_ns &&
	       start_ns <= filter->rules.to_ns;
}

static inline const struct scope *scope_of(const struct step_filter *filter)
{
	return filter->frames.count ? &filter->frames.items[filter->frames.count - 1].inside
				    : &filter->outermost;
}

/* A hidden frame, with the scope around it. */
static inline struct frame *push(struct step_filter *filter, const struct step *step)
{
	if (UNLIKELY(filter->frames.count == filter->frames.capacity))
		ARRAY_RESERVE(filter->frames, filter->frames.count + 1);

	struct frame *frame = &filter->frames.items[filter->frames.count];

	*frame = (struct frame){ *step, *scope_of(filter), (uint32_t)filter->held_values.size,
				 .hidden = true };
	frame->opening.depth = (uint16_t)MIN(filter->level, STEP_DEPTH_LIMIT);
	filter->frames.count++;
	return frame;
}

static void apply_marks(const struct step_filter *filter, struct frame *frame,
			const struct marks *marks)
{
	const struct step_rules *rules = &filter->rules;
	struct scope *scope = &frame->inside;

	scope->is_excluded |= (marks->rules & RULE_NOTRACE) != 0;
	scope->is_kernel_selected |= (marks->rules & RULE_KERNEL_FILTER) != 0;
	frame->is_sought |= (marks->rules & RULE_CALLER) != 0;
	frame->is_forced = marks->rules & RULE_TRACE;
	if (marks->rules & RULE_FILTER) {
		scope->is_selected = true;
		scope->levels_left = rules->depth;
	}
	if (marks->rules & RULE_DEPTH)
		scope->levels_left = marks->depth;
	if (marks->rules & RULE_TIME)
		scope->shortest_ns = marks->shortest_ns;
	if (marks->rules & RULE_SIZE)
		scope->smallest_bytes = marks->smallest_bytes;
}

static void hold_callers(struct step_filter *filter)
{
	for (size_t i = 0; i + 1 < filter->frames.count; i++) {
		const struct step *opening = &filter->frames.items[i].opening;

		if (opening->kind != STEP_BEGIN)
			call_value_put(&filter->held_values,
				       &(struct call_value){ VALUE_CALLER, 4, opening->function });
	}
}

/* Turns the scope around a frame into its own. Returns whether the rules show the frame. */
static inline bool enter_scope(const struct step_filter *filter, struct frame *frame,
			       const struct marks *marks)
{
	struct scope *scope = &frame->inside;
	const bool is_kernel = marks->rules & RULE_KERNEL;

	frame->is_sought = !(filter->rules.given & RULE_CALLER);
	scope->admits_kernel |= !is_kernel;
	if (marks->rules)
		apply_marks(filter, frame, marks);

	const bool is_wanted = scope->is_selected && !scope->is_excluded;
	const bool is_skipped = (marks->rules & RULE_HIDE) ||
				(is_kernel ? !scope->admits_kernel || !scope->is_kernel_selected
					   : marks->own_bytes < scope->smallest_bytes);

	/* An event is shown where its function could be. One that need not be patched changes
	 * nothing. */
	if (!is_wanted || (!is_skipped && !is_kernel) ||
	    (marks->rules & (RULE_FILTER | RULE_CALLER)))
		scope->admits_events = is_wanted && scope->levels_left && frame->is_sought;
	scope->is_last_level &= !scope->levels_left;
	return is_wanted && !is_skipped && scope->levels_left;
}

static inline void take_level(struct scope *scope, const struct marks *marks)
{
	scope->levels_left--;
	scope->is_last_level = !(marks->rules & RULE_KERNEL) && !scope->levels_left;
}

static inline void open_frame(struct step_filter *filter, const struct step *step,
			      const struct marks *marks, struct cursor values)
{
	const struct step_rules *rules = &filter->rules;
	struct frame *frame = push(filter, step);
	struct marks decided;

	if (UNLIKELY(marks->tested.conditions) && rules->conditions) {
		decided = *marks;
		frame->met_conditions = conditions_test(rules->conditions, &marks->tested, values);
		conditions_apply(rules->conditions, frame->met_conditions, &decided);
		marks = &decided;
	}
	if (UNLIKELY(marks->tested.kept))
		values = conditions_strip(&marks->tested, values);

	const bool is_shown = enter_scope(filter, frame, marks);

	if ((marks->rules & RULES_THAT_SWITCH) && rules->adds_switches &&
	    frame->inside.is_selected && !frame->inside.is_excluded && step->kind == STEP_ENTER)
		trace_switches_add(rules->switches, marks->rules, step->time_ns);
	if (!is_shown || step->time_ns > rules->to_ns)
		return;
	frame->hidden = false;
	filter->level++;
	frame->is_off = !is_on(filter, step->time_ns);
	if (frame->is_off) {
		frame->opening.kind = step->kind == STEP_ENTER ? STEP_UNSEEN : step->kind;
		return;
	}
	take_level(&frame->inside, marks);
	if (marks->rules & RULE_BACKTRACE)
		hold_callers(filter);
	if (LIKELY(!rules->hides_values))
		buffer_put(&filter->held_values, values.at, cursor_left(&values));
}

void step_filter_change(struct step_filter *filter, const struct step_rules *rules,
			const struct marks *(*marks_of)(void *context, uint32_t function),
			void *context)
{
	set_rules(filter, rules);
	ARRAY_EACH(frame, filter->frames) {
		struct marks marks = *marks_of(context, frame->opening.function);

		frame->inside =
			frame == filter->frames.items ? filter->outermost : frame[-1].inside;
		if (rules->conditions)
			conditions_apply(rules->conditions, frame->met_conditions, &marks);
		if (enter_scope(filter, frame, &marks) && !frame->is_off)
			take_level(&frame->inside, &marks);
	}
}

struct step_filter *step_filter_resume(const struct step *openings, size_t count)
{
	struct step_filter *filter = memory_zeroed(1, sizeof(*filter));

	set_rules(filter, &(struct step_rules){ 0 });
	for (; filter->released < count; filter->released++, filter->level++)
		push(filter, &openings[filter->released])->hidden = false;
	return filter;
}

/* Returns whether the closing step is shown, and gives it its depth. */
static inline bool close_frame(struct step_filter *filter, struct step *step)
{
	const struct frame *frame = &filter->frames.items[filter->frames.count - 1];
	const bool is_kept = filter->released == filter->frames.count ||
			     ((frame->is_sought || frame->is_forced) &&
			      passes(filter, step->start_ns, step->time_ns,
				     frame->is_forced ? 0 : frame->inside.shortest_ns) &&
			      (is_on(filter, step->time_ns) || (!frame->hidden && !frame->is_off)));

	/* Even a hidden frame keeps its callers. */
	if (is_kept)
		release_held(filter);
	step->depth = frame->opening.depth;
	filter->level -= !frame->hidden;
	filter->held_values.size = frame->values_start;
	filter->frames.count--;
	filter->released = MIN(filter->released, filter->frames.count);
	return is_kept && !frame->hidden;
}

/* A stack is known only by its outermost function, and by what it was started inside. */
static uint64_t parked_key(uint32_t function, bool is_selected, bool is_excluded)
{
	return (uint64_t)function << 2 | (uint64_t)is_selected << 1 | is_excluded;
}

/* A new stack is inside the frames that start it, as -F and -N see it. */
static void leave_stack(struct step_filter *filter)
{
	struct scope *outermost = &filter->outermost;
	const uint64_t key = parked_key(filter->frames.items[0].opening.function,
					outermost->is_selected, outermost->is_excluded);

	map_put(&filter->parked, key, (void *)((uintptr_t)map_get(&filter->parked, key) + 1));
	outermost->is_selected = scope_of(filter)->is_selected;
	outermost->is_excluded = scope_of(filter)->is_excluded;
}

/* Where stacks with one outermost function differ, it takes the one that is like the last. */
static void resume_stack(struct step_filter *filter, uint32_t function)
{
	struct scope *outermost = &filter->outermost;
	const uint64_t alike = parked_key(function, outermost->is_selected, outermost->is_excluded);

	for (uint64_t change = 0; change < 4; change++) {
		const uint64_t key = alike ^ change;
		const uintptr_t count = (uintptr_t)map_remove(&filter->parked, key);

		if (count > 1)
			map_put(&filter->parked, key, (void *)(count - 1));
		if (count) {
			outermost->is_selected = key & 2;
			outermost->is_excluded = key & 1;
			return;
		}
	}
}

static inline void take_step(struct step_filter *filter, struct step step,
			     const struct marks *marks, struct cursor values)
{
	if (UNLIKELY(step.kind == STEP_LEAVE) && (marks->rules & RULE_SWITCHES_STACK))
		leave_stack(filter);
	else if (UNLIKELY(step.kind == STEP_RESUME) && !filter->frames.count)
		resume_stack(filter, step.function);
	if (step_opens_frame(&step))
		open_frame(filter, &step, marks, values);
	else if (close_frame(filter, &step))
		pass_on(filter, &step, values.at,
			step.time_ns > filter->rules.to_ns || filter->rules.hides_values
				? 0
				: cursor_left(&values));
}

static void take_frames(struct step_filter *filter, const struct batch *batch)
{
	static const struct marks none;
	const struct marks *functions = filter->rules.functions;

	for (const struct step *step = batch->steps; step < batch->steps + batch->count; step++)
		take_step(filter, *step, functions ? &functions[step->function] : &none,
			  batch_values(batch, step));
}

static void clear_out(struct step_filter *filter)
{
	filter->out.count = filter->out_ends.count = filter->out_values.size = 0;
}

static struct batch batch_out(const struct step_filter *filter)
{
	return (struct batch){ filter->out.items, filter->out.count, NULL,
			       filter->out_values.size ? filter->out_ends.items : NULL,
			       filter->out_values.data };
}

struct batch step_filter_put(struct step_filter *filter, struct step step,
			     const struct marks *marks, struct cursor values)
{
	clear_out(filter);
	take_step(filter, step, marks, values);
	return batch_out(filter);
}

uint64_t step_rules_event_floor(const struct step_rules *rules)
{
	return rules->given & (RULE_FILTER | RULE_CALLER) ? NO_EVENT_PASSES : rules->shortest_ns;
}

uint64_t step_filter_event_floor(const struct step_filter *filter)
{
	const struct scope *scope = scope_of(filter);

	return !scope->admits_events  ? NO_EVENT_PASSES
	       : scope->is_last_level ? NO_SPAN_PASSES
				      : scope->shortest_ns;
}

bool step_filter_put_instant(struct step_filter *filter, uint64_t time_ns, struct batch *batch)
{
	const bool is_shown =
		step_filter_event_floor(filter) != NO_EVENT_PASSES && is_on(filter, time_ns);

	clear_out(filter);
	if (is_shown)
		release_held(filter);
	*batch = batch_out(filter);
	return is_shown;
}

/* A request is an instant that has a length. The cause of a wait goes with the shorter waits. */
static bool is_too_brief(const struct event *event, uint64_t floor_ns)
{
	if (!floor_ns || event->schema->class < EVENT_REQUEST)
		return false;
	return !event_is_request(event) || event->values[REQUEST_DURATION_NS].number < floor_ns;
}

static void take_event(struct step_filter *filter, const struct batch *batch)
{
	const struct event *event = batch->event;
	struct step step = batch->steps[0];
	const uint64_t floor_ns = step_filter_event_floor(filter);
	bool shown = floor_ns != NO_EVENT_PASSES && is_on(filter, step.time_ns);
	const bool is_sample = event->schema->class == EVENT_SAMPLE && step.kind == STEP_INSTANT,
		   is_joined = is_sample && filter->rules.joins_samples;

	/* Outside the calls of -F, a sample may be in one that was not traced. */
	if (is_sample && filter->rules.catalog &&
	    (!is_joined || (!scope_of(filter)->is_selected && !scope_of(filter)->is_excluded))) {
		shown = passes(filter, step.time_ns, step.time_ns, 0) &&
			is_on(filter, step.time_ns) &&
			stack_filter_apply(&filter->rules, event, &filter->stack);
		filter->sample = *event;
		filter->sample.stack =
			(struct value){ filter->stack.size, (const char *)filter->stack.data };
		event = &filter->sample;
	} else if (step.kind == STEP_END) {
		shown = close_frame(filter, &step);
	} else if (step.kind == STEP_INSTANT) {
		step.depth = (uint16_t)MIN(filter->level, STEP_DEPTH_LIMIT);
		shown = passes(filter, step.time_ns, step.time_ns, 0) &&
			((shown && !is_too_brief(event, floor_ns)) ||
			 event->schema->class <= EVENT_NOTE);
	} else {
		struct frame *frame = push(filter, &step);

		shown = shown && passes(filter, event->time_ns, event->time_ns + event->duration_ns,
					floor_ns);
		frame->hidden = !shown;
		frame->is_sought = shown;
		filter->level += shown;
		step = frame->opening;
	}
	if (!shown)
		return;
	/* A sample is no reason to show a call that is too short, or that -C does not ask for. */
	if (step.kind != STEP_END &&
	    !(is_joined && (floor_ns || (filter->rules.given & RULE_CALLER))))
		release_held(filter);
	filter->event_step = clipped(filter, step);
	filter->event = event;
}

bool step_filter_next(struct step_filter *filter, bool (*source)(void *, struct batch *),
		      void *context, struct batch *batch)
{
	clear_out(filter);
	while (!filter->out.count && !filter->event) {
		if (!source(context, batch))
			return false;
		if (batch->event)
			take_event(filter, batch);
		else
			take_frames(filter, batch);
	}
	if (filter->out.count) {
		*batch = batch_out(filter);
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
	map_free(&filter->parked, NULL);
	buffer_free(&filter->stack);
	free(filter->frames.items);
	free(filter->out.items);
	free(filter->out_ends.items);
	buffer_free(&filter->held_values);
	buffer_free(&filter->out_values);
	free(filter);
}

#include "query/single_calls.h"

#include "query/summary/stored.h"

struct open_call {
	struct single_call call;
	uint64_t hooks_before, children_ns, child_calls;
	uint8_t kind; /* of its opening step */
};

struct walk {
	const struct single_call_visitor *visitor;
	struct summing_rules rules;
	const struct task *task;
	ARRAY(struct open_call) stack;
	uint64_t hooks;
};

static void take_step(struct walk *walk, const struct step *step, uint32_t id, bool is_event)
{
	const struct single_call_visitor *visitor = walk->visitor;
	struct open_call *top =
		walk->stack.count ? &walk->stack.items[walk->stack.count - 1] : NULL;

	if (step_opens(step)) {
		struct open_call open = { { walk->task, id, 0, step->time_ns },
					  walk->hooks,
					  .kind = step->kind };

		if (visitor->enter)
			open.call.tag = visitor->enter(visitor->context, &open.call,
						       top ? &top->call.tag : NULL);
		ARRAY_PUSH(walk->stack, open);
		walk->hooks += !is_event;
		return;
	}
	if (!top)
		return;

	const uint64_t ns = step->time_ns - top->call.start_ns;

	top->call.end_ns = step->time_ns;
	top->call.total_ns = less_hooks(ns, walk->hooks - top->hooks_before, walk->rules.hook_ps);
	top->call.self_ns = less_hooks(ns - top->children_ns, top->child_calls + !is_event,
				       walk->rules.hook_ps);
	if (top->kind != STEP_FOUND && (top->kind != STEP_INHERIT || step->kind == STEP_RETURN))
		visitor->leave(visitor->context, &top->call);
	walk->hooks += !is_event;
	if (--walk->stack.count) {
		top[-1].children_ns += ns;
		top[-1].child_calls += !is_event;
	}
}

void single_calls_visit(struct reading *reading, const struct single_call_visitor *visitor)
{
	const uint32_t first_schema = (uint32_t)reading->labels.catalog->functions.count;
	struct walk walk = { visitor, summing_rules_of(reading, 0) };
	struct loss_totals counted_before = { 0 };

	ARRAY_EACH(chunks, reading_tasks(reading)) {
		struct track *track =
			track_open(reading->reader, chunks, &reading->rules, &counted_before);

		walk.task = chunks->task;
		walk.stack.count = 0;
		if (visitor->begin)
			visitor->begin(visitor->context, chunks);
		for (struct batch batch; track_next(track, &batch);) {
			const struct event *event = batch.event;

			if (event &&
			    (!event->schema->is_span || event_is_wait_for_weft(event) ||
			     (walk.rules.removes_waits && event_is_wait_for_recorder(event))))
				continue;
			for (const struct step *step = batch.steps;
			     step < batch.steps + batch.count; step++)
				take_step(&walk, step, step->function + (event ? first_schema : 0),
					  event);
		}
		track_close(track);
	}
	loss_totals_free(&counted_before);
	free(walk.stack.items);
}

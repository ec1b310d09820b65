#include "view/trace/selected_trace.h"

static bool take(void *context, const struct hit *hit)
{
	struct selected_trace *trace = context;
	struct event event = *hit->event;

	if (!trace->view) {
		trace->gate.catalog = feed_world(trace->feed)->catalog;
		trace->view = trace_view_create(trace->options, trace->gate.catalog, trace->output);
	}
	if (hit->selected)
		event.schema = &hit->selected->shown;
	else if (trace->is_of_file ? !trace_gate_admits(&trace->gate, &event)
				   : event.schema->class == EVENT_NOTE ||
					     event.schema->class > EVENT_SAMPLE ||
					     event.schema->class == EVENT_PROGRAM)
		return true;
	if (trace->folded && event.schema->class > EVENT_TASK)
		folded_stacks_add(&trace->stacks, feed_world(trace->feed)->catalog,
				  (struct folded_stack){ .frames = event.stack,
							 .leaf = event.schema->name,
							 .weight = 1 });
	trace_view_put(trace->view, &event);
	return !trace_view_is_full(trace->view);
}

void selected_trace_init(struct selected_trace *trace)
{
	const struct trace_options *options = trace->options;

	trace->gate = (struct trace_gate){ options->choice, options->targets, .room = UINT64_MAX };
	trace->feed = feed_create(&(struct feed_options){
		&trace->selection, options->targets, &trace->output->text, true, take, trace });
}

void selected_trace_finish(struct selected_trace *trace)
{
	if (trace->view)
		trace_view_finish(trace->view, false);
	if (trace->folded)
		folded_stacks_write(&trace->stacks, &trace->folded->text);
	output_flush(trace->output);
}

void selected_trace_free(struct selected_trace *trace)
{
	folded_stacks_free(&trace->stacks);
	trace_view_destroy(trace->view);
	trace_gate_free(&trace->gate);
	feed_destroy(trace->feed);
	selection_free(&trace->selection);
}

#include "view/trace/selected_trace.h"

#include <inttypes.h>
#include <xxhash.h>

#include "base/text.h"
#include "event/stack.h"

struct counted_stack {
	uint64_t count;
	char *text;
};

static void put_frame(struct buffer *out, const char *name)
{
	const size_t start = out->size;

	text_escape(out, name, strlen(name));
	for (uint8_t *at = out->data + start; at < out->data + out->size; at++)
		*at = *at == ';' ? ':' : *at;
	buffer_put_byte(out, ';');
}

/* The event's own name is the innermost frame. */
static char *fold(const struct catalog *catalog, const struct event *event)
{
	uint32_t ids[STACK_FRAME_LIMIT];
	struct buffer text = { 0 };

	for (size_t count = stack_functions(event->stack, catalog, ids); count-- > 0;) {
		SCOPED char *name = labels_describe(&(struct labels){ catalog },
						    &catalog->functions.items[ids[count]]);

		put_frame(&text, name);
	}
	put_frame(&text, event->schema->name);
	text.size--;
	return buffer_string(&text);
}

static void count_stack(struct selected_trace *trace, const struct event *event)
{
	const uint64_t key = XXH3_64bits_withSeed(event->stack.text, event->stack.number,
						  (uintptr_t)event->schema);
	struct counted_stack *stack = map_ensure(&trace->stacks, key, sizeof(*stack));

	if (stack->count++ == 0)
		stack->text = fold(feed_world(trace->feed)->catalog, event);
}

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
		count_stack(trace, &event);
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

static int by_text(const void *a, const void *b)
{
	return strcmp((*(struct counted_stack *const *)a)->text,
		      (*(struct counted_stack *const *)b)->text);
}

void selected_trace_finish(struct selected_trace *trace)
{
	SCOPED ARRAY(struct counted_stack *) stacks = { 0 };

	if (trace->view)
		trace_view_finish(trace->view, false);
	MAP_EACH(struct counted_stack, stack, trace->stacks)
		ARRAY_PUSH(stacks, stack);
	ARRAY_SORT(stacks, by_text);
	for (size_t i = 0; i < stacks.count; i++) {
		const struct counted_stack *stack = stacks.items[i];

		if (i + 1 < stacks.count && strcmp(stack->text, stacks.items[i + 1]->text) == 0)
			stacks.items[i + 1]->count += stack->count;
		else
			buffer_printf(&trace->folded->text, "%s %" PRIu64 "\n", stack->text,
				      stack->count);
	}
	output_flush(trace->output);
}

static void free_stack(void *stack)
{
	free(((struct counted_stack *)stack)->text);
	free(stack);
}

void selected_trace_free(struct selected_trace *trace)
{
	map_free(&trace->stacks, free_stack);
	trace_view_destroy(trace->view);
	trace_gate_free(&trace->gate);
	feed_destroy(trace->feed);
	selection_free(&trace->selection);
}

#include "pipeline/feed.h"

#include <inttypes.h>

#include "base/duration.h"
#include "base/file.h"
#include "base/text.h"
#include "event/packed.h"
#include "event/stack.h"
#include "pipeline/call_events.h"
#include "pipeline/reorder.h"
#include "query/timeline.h"
#include "store/call_decoder.h"
#include "store/extent.h"
#include "symbol/symbol_table.h"

/* How long after its time an event may still come, when the sources have caught up and when they
 * have not. */
#define SETTLING_NS (30 * NS_PER_MS)
#define BUSY_SETTLING_NS (500 * NS_PER_MS)
/* A release sorts all that waits, if that is out of order. So it comes after this part of the wait.
 */
#define RELEASES_PER_SETTLING 4

enum {
	OPEN_SPAN_LIMIT = 1 << 20,
	UNKNOWN_SYMBOL_LIMIT = 1 << 16,
	DECODED_STEPS = 512
};

struct feed {
	struct feed_options options;
	struct expression_world world;
	struct catalog *catalog;
	struct call_events *calls;
	struct map names; /* of tasks, as they were at the time of the event in hand */
	struct map open_spans, span_schemas;
	struct symbol_table kernel;
	struct map unknown_symbols;
	hit_listener *tap;
	void *tap_context;
	uint64_t serial;
	bool has_read_kernel, is_live, is_full, wants_spans, has_one_ring;
	/* Of a live one. */
	struct reorder queue;
	struct buffer packed;
	struct map decoders;
	uint64_t latest_ns, round_ns, released_ns, held_ns;
};

/* An address of another boot has no name here. */
static const char *kernel_symbol(void *context, uint64_t address)
{
	struct feed *feed = context;
	const char *recorded = catalog_property(feed->catalog, "kernel.boot_id");
	SCOPED struct buffer boot = { 0 };

	if (!feed->has_read_kernel &&
	    (!recorded || (file_load(&boot, "/proc/sys/kernel/random/boot_id") == 0 &&
			   text_starts_with(buffer_string(&boot), recorded))))
		symbol_table_add_kernel(&feed->kernel, "/proc/kallsyms");
	if (!feed->has_read_kernel)
		symbol_table_sort(&feed->kernel);
	feed->has_read_kernel = true;

	const struct symbol *symbol =
		address >> 63 ? symbol_table_before(&feed->kernel, address) : NULL;
	char *number = map_get(&feed->unknown_symbols, address);

	if (!symbol && !number && feed->unknown_symbols.count < UNKNOWN_SYMBOL_LIMIT)
		map_put(&feed->unknown_symbols, address,
			number = string_format("%#" PRIx64, address));
	return symbol ? symbol->name : number ? number : "unknown";
}

struct feed *feed_create(const struct feed_options *options)
{
	struct feed *feed = memory_zeroed(1, sizeof(*feed));

	feed->options = *options;
	feed->held_ns = UINT64_MAX;
	feed->world = (struct expression_world){ NULL, kernel_symbol, feed, options->out };
	ARRAY_EACH(selector, options->selection->list->items)
		feed->wants_spans |= selector->kind == SELECT_SPAN;
	return feed;
}

const struct expression_world *feed_world(const struct feed *feed)
{
	return &feed->world;
}

void feed_tap(struct feed *feed, hit_listener *tap, void *context)
{
	feed->tap = tap;
	feed->tap_context = context;
}

static void give(struct feed *feed, const struct hit *hit)
{
	if (UNLIKELY(feed->tap) && !feed->is_full)
		feed->tap(feed->tap_context, hit);
	feed->is_full = feed->is_full || !feed->options.take(feed->options.context, hit);
}

static void give_selected(struct feed *feed, const struct selected *selected,
			  const struct event *event, uint64_t time_ns)
{
	struct selected_kind *kinds = feed->options.selection->kinds.items;
	struct event trimmed;

	feed->world.id_base = event->tid - event_own_id(event, event->tid);
	for (feed->serial++; selected && !feed->is_full; selected = selected->next) {
		const struct selector *selector = selected->selector;

		if ((selector->limit && kinds[selected->kind].count == selector->limit) ||
		    !selected_passes(selected, event, &feed->world))
			continue;
		kinds[selected->kind].count++;
		if (event->stack.number) {
			trimmed = *event;
			stack_trim(&trimmed.stack, selector->max_stack);
		}
		give(feed, &(struct hit){ event->stack.number ? &trimmed : event, selected, time_ns,
					  feed->serial });
		if (selected->of[ATTRIBUTE_EXEC])
			expression_run(selected->of[ATTRIBUTE_EXEC], event, &feed->world);
	}
}

static void dispatch_whole(struct feed *feed, const struct event *event, uint64_t time_ns)
{
	const struct trace_targets *targets = feed->options.targets;
	const struct selected *selected = selection_for(feed->options.selection, event->schema);

	if (event->schema->class != EVENT_LOSS && !feed->is_live &&
	    (!trace_targets_hold(targets, feed->catalog, event->tid) ||
	     (targets->has_cpus && !cpus_hold(&targets->cpus, event->cpu))))
		return;
	if (event->schema->class == EVENT_CALL && targets && targets->delay_ns &&
	    event->time_ns <
		    (uint64_t)catalog_number(feed->catalog, "following_ns", 0) + targets->delay_ns)
		return;
	if (!selected && (event->schema->class == EVENT_LOSS || feed->options.takes_rest))
		give(feed, &(struct hit){ event, NULL, time_ns, ++feed->serial });
	if (!selected ||
	    (event->flags && !feed->options.takes_rest && !selected->selector->takes_cut))
		return;

	const char *then = feed->names.count ? map_get(&feed->names, event->tid) : NULL;
	struct task *task = then ? catalog_task(feed->catalog, event->tid) : NULL;
	const char *now = task ? task->name : NULL;

	if (task)
		task->name = then;
	give_selected(feed, selected, event, time_ns);
	if (task)
		task->name = now;
}

/* It becomes a span of the thread that began it, with no field for its id. */
static void pair_async(struct feed *feed, const struct event *event)
{
	SCOPED struct event *begun = map_remove(&feed->open_spans, event->values[0].number);

	if (!event_ends_async(event) && feed->open_spans.count == OPEN_SPAN_LIMIT) {
		const struct event loss =
			event_loss(event->tid, event->time_ns, 0, 1, "asynchronous spans",
				   "more than 1,048,576 were open");

		dispatch_whole(feed, &loss, event->time_ns);
	} else if (!event_ends_async(event)) {
		map_put(&feed->open_spans, event->values[0].number, event_copy(event));
	} else if (begun) {
		struct schema *schema = map_get(&feed->span_schemas, (uintptr_t)begun->schema);

		if (!schema) {
			map_put(&feed->span_schemas, (uintptr_t)begun->schema,
				schema = memory_copy(begun->schema, sizeof(*schema)));
			memmove(schema->fields, schema->fields + 1,
				--schema->field_count * sizeof(struct field));
			schema->is_span = true;
			schema->class = EVENT_CALL;
		}
		memmove(begun->values, begun->values + 1,
			schema->field_count * sizeof(struct value));
		begun->schema = schema;
		begun->duration_ns = event->time_ns - MIN(begun->time_ns, event->time_ns);
		dispatch_whole(feed, begun, event->time_ns);
	}
}

static void dispatch(void *context, const struct event *event, uint64_t time_ns)
{
	struct feed *feed = context;
	const uint32_t class = event->schema->class;

	if (class == EVENT_TASK && event_is(event, &schema_task_exec))
		map_put(&feed->names, event->tid,
			(void *)catalog_keep(feed->catalog,
					     string_format("%.*s", (int)event->values[0].number,
							   event->values[0].text)));
	if (class != EVENT_ASYNC)
		dispatch_whole(feed, event, time_ns);
	else if (feed->wants_spans && event_is(event, &schema_async_end))
		pair_async(feed, event);
}

static uint32_t classes_wanted(const struct feed *feed)
{
	uint32_t classes =
		1U << EVENT_LOSS | 1U << EVENT_TASK | (uint32_t)feed->wants_spans << EVENT_ASYNC;

	ARRAY_EACH(schema, feed->catalog->schemas)
		ARRAY_EACH(selector, feed->options.selection->list->items)
			if (schema->name && selector_matches(selector, schema->name, schema->class))
				classes |= 1U << schema->class % EVENT_CLASS_LIMIT;
	return feed->options.takes_rest ? classes | ~(1U << EVENT_SCHED) : classes;
}

/* Tells of a gap between saved windows, as a loss. One inside a run of calls splits the run. */
static void take_gaps(struct feed *feed, struct run *run, uint64_t now_ns)
{
	for (const struct step *step = run->first; step < run->end; now_ns = step++->time_ns) {
		if (!now_ns || !extent_has_gap(feed->catalog, now_ns, step->time_ns))
			continue;

		const struct event loss = event_loss(run->task->tid, now_ns, step->time_ns - now_ns,
						     0, "events", "they lay between saved windows");

		if (!run->batch->event)
			call_events_take(feed->calls, run->task->tid, run->batch, run->first, step);
		run->first = step;
		dispatch(feed, &loss, step->time_ns);
	}
}

uint64_t feed_read(struct feed *feed, struct reading *reading)
{
	uint64_t now_ns = 0;
	struct run run;

	feed->world.catalog = feed->catalog = store_reader_catalog(reading->reader);
	feed->calls =
		call_events_create(feed->options.selection->list, feed->catalog, dispatch, feed);
	reading->rules.hidden_classes |= ~classes_wanted(feed);
	reading->rules.hide_calls = true;
	ARRAY_EACH(selector, feed->options.selection->list->items)
		reading->rules.hide_calls &= !selector_needs_frames(selector);

	struct timeline *timeline = timeline_open(reading);

	while (!feed->is_full && timeline_next(timeline, &run)) {
		if (UNLIKELY(feed->catalog->windows.count))
			take_gaps(feed, &run, now_ns);
		now_ns = run.end[-1].time_ns;
		if (!run.batch->event)
			call_events_take(feed->calls, run.task->tid, run.batch, run.first, run.end);
		else if (run.first->kind != STEP_BEGIN)
			dispatch(feed, run.batch->event,
				 run.batch->event->time_ns + run.batch->event->duration_ns);
	}
	timeline_close(timeline);
	return feed->is_full ? now_ns
			     : MAX(now_ns, (uint64_t)catalog_number(feed->catalog, "end_ns", 0));
}

static void enqueue(void *context, const struct event *event, uint64_t time_ns)
{
	struct feed *feed = context;

	feed->packed.size = 0;
	event_pack(&feed->packed, event);
	reorder_add(&feed->queue, time_ns, 0, feed->packed.data, feed->packed.size);
	if (!event->schema->pulled_from)
		feed->latest_ns = MAX(feed->latest_ns, time_ns);
}

void feed_hear_event(void *context, const struct event *event)
{
	struct feed *feed = context;
	const uint32_t class = event->schema->class;

	if (!feed->is_full && (class <= EVENT_TASK || class == EVENT_ASYNC ||
			       (feed->options.takes_rest && !event->schema->pulled_from) ||
			       selection_for(feed->options.selection, event->schema)))
		enqueue(feed, event,
			event->time_ns + (event->schema->is_span ? event->duration_ns : 0));
}

void feed_hear_calls(void *context, const struct chunk_header *header, const struct buffer *payload,
		     const struct buffer *noise)
{
	struct feed *feed = context;
	struct step steps[DECODED_STEPS];

	if (header->class != CALLS_OF_PROGRAM)
		return;

	struct call_decoder *decoder = map_ensure(&feed->decoders, header->tid, sizeof(*decoder));

	decoder->catalog = feed->catalog;
	decoder->keeps_values = true;
	call_decoder_give(decoder, header, payload, noise);
	for (size_t count;
	     !feed->is_full &&
	     (count = call_decoder_read(decoder, steps, DECODED_STEPS, 0, UINT64_MAX));)
		call_events_take(feed->calls, header->tid,
				 &(struct batch){ steps, count, NULL,
						  decoder->values.size ? decoder->value_ends : NULL,
						  decoder->values.data },
				 steps, steps + count);
	buffer_free(&decoder->payload);
}

void feed_overhear(struct feed *feed, struct pipeline *pipeline)
{
	feed->is_live = true;
	feed->world.catalog = feed->catalog = pipeline_catalog(pipeline);
	feed->calls =
		call_events_create(feed->options.selection->list, feed->catalog, enqueue, feed);
	feed->round_ns = feed->released_ns = clock_now_ns();
}

struct pipeline *feed_listen(struct feed *feed, bool has_one_ring)
{
	struct pipeline *pipeline = pipeline_create_live(feed_hear_event, feed);

	pipeline_listen(pipeline, feed_hear_event, feed_hear_calls, feed);
	feed->has_one_ring = has_one_ring;
	feed_overhear(feed, pipeline);
	return pipeline;
}

static void free_decoder(void *decoder)
{
	if (!decoder)
		return;
	call_decoder_free(decoder);
	free(decoder);
}

static void dequeue(void *context, uint64_t time_ns, uint32_t cpu, struct cursor record)
{
	struct event event;

	(void)cpu;
	event_unpack(&event, record.at);
	if (!((struct feed *)context)->is_full)
		dispatch(context, &event, time_ns);
	if (event.schema == &schema_task_exit)
		free_decoder(map_remove(&((struct feed *)context)->decoders, event.tid));
}

void feed_hold(struct feed *feed, uint64_t until_ns)
{
	feed->held_ns = until_ns;
	/* A file that is pulled may be from long ago. */
	if (!feed->serial)
		feed->released_ns = MIN(feed->released_ns, MAX(until_ns, 1));
}

/* Sources that are idle have given all that happened before their round began. */
uint64_t feed_release(struct feed *feed, bool is_idle)
{
	const uint64_t settling_ns = is_idle || feed->has_one_ring ? SETTLING_NS : BUSY_SETTLING_NS,
		       read_ns = is_idle ? feed->round_ns : feed->latest_ns,
		       until_ns = MIN(read_ns - MIN(read_ns, settling_ns), feed->held_ns);

	feed->round_ns = clock_now_ns();
	if (until_ns >= feed->released_ns + settling_ns / RELEASES_PER_SETTLING)
		reorder_release(&feed->queue, feed->released_ns = until_ns, dequeue, feed);
	return feed->is_full ? 0 : feed->released_ns;
}

uint64_t feed_release_all(struct feed *feed)
{
	reorder_release(&feed->queue, UINT64_MAX, dequeue, feed);
	return feed->round_ns;
}

void feed_destroy(struct feed *feed)
{
	if (feed->calls)
		call_events_destroy(feed->calls);
	map_free(&feed->names, NULL);
	map_free(&feed->open_spans, free);
	map_free(&feed->span_schemas, free);
	map_free(&feed->unknown_symbols, free);
	map_free(&feed->decoders, free_decoder);
	symbol_table_free(&feed->kernel);
	reorder_free(&feed->queue);
	buffer_free(&feed->packed);
	free(feed);
}

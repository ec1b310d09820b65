#include "view/analysers/analysis.h"

#include <inttypes.h>
#include <xxhash.h>

#include "event/stack.h"
#include "view/analysers/heatmap.h"

enum {
	TABLE_LIMIT = 1 << 22
};

static void print(struct analysis *analysis, bool is_last)
{
	analysis->has_heading = is_last && !analysis->options->interval_ns;
	analysis->analyser->print(analysis, is_last);
	analysis->has_news = false;
	analysis->has_heading = true;
}

void analysis_advance(struct analysis *analysis, uint64_t now_ns)
{
	const uint64_t interval_ns = analysis->options->interval_ns;

	if (UNLIKELY(analysis->next_ns && now_ns >= analysis->next_ns)) {
		analysis->now_ns = analysis->next_ns;
		if (analysis->has_news || analysis->analyser->prints_without_events)
			print(analysis, false);
		analysis->next_ns += ROUND_UP(now_ns - analysis->next_ns + 1, interval_ns);
	}
	analysis->now_ns = MAX(analysis->now_ns, now_ns);
}

static void start_intervals(struct analysis *analysis, uint64_t now_ns)
{
	const uint64_t interval_ns = analysis->options->interval_ns;

	analysis->first_ns = now_ns;
	analysis->next_ns = interval_ns ? now_ns + interval_ns : 0;
}

void analysis_note_news(struct analysis *analysis, uint64_t now_ns)
{
	if (!analysis->first_ns)
		start_intervals(analysis, now_ns);
	analysis->has_news = true;
}

static void take_without_hidden_frames(struct analysis *analysis, struct hit hit)
{
	const struct catalog *catalog = feed_world(analysis->feed)->catalog;
	struct event event = *hit.event;
	struct stack_frame frame;

	analysis->frames.size = 0;
	for (struct cursor stack = stack_of(&event); stack_next_frame(&stack, catalog, &frame);)
		if (catalog->functions.items[frame.function].flags & FUNCTION_KERNEL
			    ? !analysis->options->hides_kernel_frames
			    : !analysis->options->hides_user_frames)
			stack_put_frame(&analysis->frames, frame);
	event.stack = (struct value){ analysis->frames.size, (const char *)analysis->frames.data };
	hit.event = &event;
	analysis->analyser->take(analysis, &hit);
}

static bool take(void *context, const struct hit *hit)
{
	struct analysis *analysis = context;
	const struct analysis_options *options = analysis->options;

	if (UNLIKELY(!hit->selected)) {
		if (analysis->analyser->lose && event_is(hit->event, &schema_loss))
			analysis->analyser->lose(analysis, hit->event);
		return true;
	}
	if (UNLIKELY(!analysis->first_ns))
		start_intervals(analysis, hit->time_ns);
	analysis_advance(analysis, hit->time_ns);
	if (!hit->selected->selector->is_untraced || options->detail.is_on) {
		analysis->has_news = true;
		if (UNLIKELY(options->hides_user_frames || options->hides_kernel_frames))
			take_without_hidden_frames(analysis, *hit);
		else
			analysis->analyser->take(analysis, hit);
	}
	if (hit->selected->selector->is_trigger)
		print(analysis, false);
	output_step(analysis->output);
	return ++analysis->events < options->max_events && !analysis->output->failure;
}

static int complete(void *context, struct selected *selected, struct error *error)
{
	const struct analysis *analysis = context;
	const int result =
		selected_default(selected, ATTRIBUTE_KEY, analysis->options->key, "-k", error);

	return result < 0 || !analysis->analyser->complete
		       ? result
		       : analysis->analyser->complete(analysis, selected, error);
}

void analysis_init(struct analysis *analysis, const struct analyser *analyser,
		   const struct analysis_options *options, struct output *output)
{
	*analysis = (struct analysis){ analyser,
				       options,
				       { options->selectors, options->formats, complete, analysis },
				       .output = output,
				       .state = memory_zeroed(1, analyser->state_bytes),
				       .layout = TRACE_LAYOUT_DEFAULTS,
				       .has_heading = true };
	analysis->layout.has_full_time = analysis->layout.shows_zeros = true;
	analysis->layout.alignment = 0;
	analysis->printer.layout = &analysis->layout;
	analysis->feed = feed_create(&(struct feed_options){
		&analysis->selection, options->targets, &output->text, false, take, analysis });
}

static struct heatmap *heatmap_of(struct analysis *analysis)
{
	if (!analysis->heatmap)
		analysis->heatmap = memory_zeroed(1, sizeof(*analysis->heatmap));
	return analysis->heatmap;
}

void analysis_plot(struct analysis *analysis, int64_t value)
{
	if (analysis->options->picture)
		heatmap_add(heatmap_of(analysis), analysis->now_ns - analysis->first_ns, value);
}

void analysis_fold(struct analysis *analysis, struct folded_stack stack)
{
	if (analysis->options->exports[LEAKS_FOLDED])
		folded_stacks_add(&analysis->folded, feed_world(analysis->feed)->catalog, stack);
}

void analysis_finish(struct analysis *analysis, uint64_t end_ns)
{
	analysis_advance(analysis, end_ns);
	print(analysis, true);
	if (analysis->options->picture)
		heatmap_draw(heatmap_of(analysis), &analysis->options->picture->text);
	if (analysis->options->exports[LEAKS_FOLDED])
		folded_stacks_write(&analysis->folded,
				    &analysis->options->exports[LEAKS_FOLDED]->text);
	output_flush(analysis->output);
	if (!analysis->events && !analysis->options->heap)
		notice("none of the events happened while weft watched, or none passed the "
		       "filters");
	if (analysis->excess)
		notice("left out %" PRIu64 " events: the table of %s holds at most %d",
		       analysis->excess, analysis->full_table, TABLE_LIMIT);
}

void analysis_free(struct analysis *analysis)
{
	if (analysis->analyser->destroy)
		analysis->analyser->destroy(analysis);
	free(analysis->state);
	free(analysis->heatmap);
	folded_stacks_free(&analysis->folded);
	map_free(&analysis->names, free);
	buffer_free(&analysis->frames);
	buffer_free(&analysis->printed);
	trace_printer_free(&analysis->printer);
	feed_destroy(analysis->feed);
	selection_free(&analysis->selection);
}

struct value analysis_value(const struct analysis *analysis, const struct hit *hit,
			    enum attribute attribute)
{
	return expression_run(hit->selected->of[attribute], hit->event, feed_world(analysis->feed));
}

uint64_t analysis_number(const struct analysis *analysis, const struct hit *hit,
			 enum attribute attribute, uint64_t otherwise)
{
	return hit->selected->of[attribute] ? analysis_value(analysis, hit, attribute).number
					    : otherwise;
}

static uint32_t cpu_or_thread(const struct analysis *analysis, const struct event *event)
{
	const uint32_t tid = event_own_id(event, event->tid);

	return analysis->options->is_by_cpu && event->cpu >= 0
		       ? tid - tid % HOST_ID_STEP + (uint32_t)event->cpu
		       : tid;
}

uint32_t analysis_instance(const struct analysis *analysis, const struct event *event)
{
	return analysis->options->per_instance ? cpu_or_thread(analysis, event) : 0;
}

uint64_t analysis_key(const struct analysis *analysis, const struct hit *hit)
{
	if (!hit->selected->of[ATTRIBUTE_KEY])
		return cpu_or_thread(analysis, hit->event);

	const struct value value = analysis_value(analysis, hit, ATTRIBUTE_KEY);

	return value.text ? XXH3_64bits(value.text, value.number) : value.number;
}

const char *analysis_label(const struct analysis *analysis, uint32_t kind)
{
	return analysis->selection.kinds.items[kind].label;
}

struct value analysis_printed_key(struct analysis *analysis, const struct hit *hit, uint64_t key)
{
	struct expression_world world = *feed_world(analysis->feed);
	struct event event = *hit->event;

	event.schema = &schema_of_printkey;
	event.values[0] = (struct value){ key };
	world.out = &analysis->printed;
	analysis->printed.size = 0;
	expression_run(hit->selected->of[ATTRIBUTE_PRINTKEY], &event, &world);
	return value_of_text(buffer_string(&analysis->printed));
}

const char *analysis_keep_name(struct analysis *analysis, struct value name)
{
	const uint64_t hash = XXH3_64bits(name.text, name.number);
	char *kept = map_get(&analysis->names, hash);

	if (!kept && analysis_has_room(analysis, analysis->names.count, "names"))
		map_put(&analysis->names, hash,
			kept = string_format("%.*s", (int)name.number, name.text ? name.text : ""));
	return kept;
}

const char *analysis_task_name(const struct analysis *analysis, uint32_t tid)
{
	const struct task *task = map_get(&feed_world(analysis->feed)->catalog->tasks_by_tid, tid);

	return !tid ? "swapper" : task ? task->name : "";
}

bool analysis_wants_task(const struct analysis *analysis, uint32_t tid)
{
	const struct subjects *subjects = analysis->options->subjects;

	return !subjects || subjects_hold(subjects, feed_world(analysis->feed)->catalog, tid);
}

bool analysis_wants_cpu(const struct analysis *analysis, int64_t cpu)
{
	return !analysis->options->cpus || cpus_hold(analysis->options->cpus, cpu);
}

uint64_t analysis_end_of_loss(const struct event *loss)
{
	return loss->time_ns + loss->values[LOSS_SPREAD_NS].number + 1;
}

uint64_t analysis_pointer(const struct analysis *analysis, const struct event *event,
			  uint64_t pointer)
{
	const struct task *task =
		pointer >> 63
			? NULL
			: map_get(&feed_world(analysis->feed)->catalog->tasks_by_tid, event->tid);
	const bool is_of_process = task && !schema_probes_kernel(event->schema);

	/* Written with ?:, GCC 14.2 reads task->pid even if there is no task. */
	if (!is_of_process)
		return pointer;
	return pointer ^ task->pid * UINT64_C(0x9e3779b97f4a7c15);
}

bool analysis_has_room(struct analysis *analysis, size_t count, const char *table)
{
	if (LIKELY(count < TABLE_LIMIT))
		return true;
	analysis->excess++;
	analysis->full_table = table;
	return false;
}

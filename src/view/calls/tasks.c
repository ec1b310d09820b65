/* What --task shows in report, graph and info: each task's time, and which started which. */
#include <inttypes.h>

#include "base/color.h"
#include "base/duration.h"
#include "base/text.h"
#include "view/views.h"

const char *const task_field_names[] = { "total", "self", "tid", "func", NULL };
const char *const task_key_names[] = { "total", "self", "tid", "func", "name", NULL };
const char *const task_graph_field_names[] = { "total", "self", "tid", NULL };

struct summary {
	const struct task_chunks *chunks;
	const struct catalog *catalog;
	uint64_t values[TASK_NAME];
	uint64_t life_ns, idle_ns;
	struct carried_frames carried;
	bool has_exec;
	struct summary *parent, *first_child, *next_sibling;
};

/* A task's total is its time inside functions. Its self time leaves out that off the CPU. */
static void add_batch(struct summary *summary, const struct batch *batch)
{
	const struct event *event = batch->event;

	for (const struct step *step = batch->steps; step < batch->steps + batch->count; step++) {
		const uint64_t duration_ns = step->time_ns - step->start_ns;

		if (step_opens(step))
			summary->values[TASK_CALLS] += carried_frames_open(&summary->carried, step);
		else if (step_closes_frame(step))
			summary->values[TASK_CALLS] +=
				carried_frames_close(&summary->carried, step) == CLOSED_LATE_CALL;
		if (step_closes_frame(step) && !step->depth) {
			summary->values[TASK_TOTAL] += duration_ns;
			summary->values[TASK_SELF] += duration_ns;
		} else if (event && step->kind == STEP_END && event->schema->class == EVENT_SCHED) {
			summary->idle_ns += duration_ns;
		}
	}
	summary->has_exec |= event && (event->schema->traits & TRAIT_TASK_EXEC);
}

static struct summary summarise(struct reading *reading, const struct task_chunks *chunks)
{
	struct summary summary = { chunks, .life_ns = chunks->last_ns - chunks->first_ns };
	struct track *track = reading_track(reading, chunks);
	struct batch batch;

	summary.catalog = reading->labels.catalog;
	summary.values[TASK_TID] = chunks->task->tid;
	for (bool is_in_frame = false; track_next(track, &batch);) {
		const uint64_t idle_ns = summary.idle_ns;
		const struct step *last = &batch.steps[batch.count - 1];

		add_batch(&summary, &batch);
		summary.values[TASK_SELF] -= is_in_frame ? summary.idle_ns - idle_ns : 0;
		if (!batch.event)
			is_in_frame = last->depth || step_opens_frame(last);
	}
	track_close(track);
	return summary;
}

static struct summary *summarise_all(struct reading *reading, size_t *count)
{
	const struct task_chunks *tasks = store_reader_tasks(reading->reader, count);
	struct summary *summaries = memory_zeroed(*count, sizeof(*summaries));

	for (size_t i = 0; i < *count; i++)
		summaries[i] = summarise(reading, &tasks[i]);
	return summaries;
}

static int by_keys(const void *left, const void *right, void *context)
{
	const struct summary *a = left, *b = right;
	const struct column_list *keys = context;

	for (size_t i = 0; i < keys->count; i++) {
		const uint8_t key = keys->items[i];
		const int order = key == TASK_NAME
					  ? strcmp(a->chunks->task->name, b->chunks->task->name)
				  : key == TASK_TID ? COMPARE(a->values[key], b->values[key])
						    : COMPARE(b->values[key], a->values[key]);

		if (order)
			return order;
	}
	return COMPARE(a->values[TASK_TID], b->values[TASK_TID]);
}

static void put_name(struct buffer *text, const struct summary *summary, int width)
{
	const struct task *task = summary->chunks->task;
	char *raw = labels_with_host(summary->catalog, task->name, task->tid),
	     *name = text_escaped(raw);

	buffer_printf(text, "%-*s", width, name);
	free(name);
	free(raw);
}

static const char *const report_titles[] = { "Total time", " Self time", "   TID", " Num funcs" };

static void put_csv(struct buffer *text, const struct column_list *fields,
		    const struct summary *summaries, size_t count)
{
	SCOPED struct buffer name = { 0 };

	buffer_put_byte(text, '#');
	for (size_t i = 0; i < fields->count; i++)
		buffer_printf(text, "%s,",
			      report_titles[fields->items[i]] +
				      strspn(report_titles[fields->items[i]], " "));
	buffer_put_text(text, "Task name\n");
	for (const struct summary *summary = summaries; summary < summaries + count; summary++) {
		for (size_t i = 0; i < fields->count; i++)
			buffer_printf(text, "%" PRIu64 ",", summary->values[fields->items[i]]);
		name.size = 0;
		put_name(&name, summary, 0);
		text_csv(text, buffer_string(&name), false);
		buffer_put_byte(text, '\n');
	}
}

void view_task_report(struct reading *reading, const void *view_options)
{
	struct report_options options = *(const struct report_options *)view_options;
	const struct column_list *fields = &options.fields;
	struct buffer *text = &reading->output->text;
	size_t count;
	struct summary *summaries = summarise_all(reading, &count);

	qsort_r(summaries, count, sizeof(*summaries), by_keys, &options.keys);
	if (reading->output->is_csv) {
		put_csv(text, fields, summaries, count);
		free(summaries);
		return;
	}
	for (size_t i = 0; i < fields->count; i++)
		buffer_printf(text, "  %s", report_titles[fields->items[i]]);
	buffer_put_text(text, fields->count ? "  Task name\n" : "");
	for (size_t i = 0; i < fields->count; i++)
		buffer_printf(text, "  %.*s", (int)strlen(report_titles[fields->items[i]]),
			      "==========");
	buffer_put_text(text, fields->count ? "  ====================\n" : "");
	for (const struct summary *summary = summaries; summary < summaries + count; summary++) {
		for (size_t i = 0; i < fields->count; i++) {
			const uint8_t field = fields->items[i];

			buffer_put_text(text, "  ");
			if (field <= TASK_SELF)
				color_put_duration_or_blank(text, summary->values[field],
							    reading->output->has_color);
			else
				buffer_printf(text, "%*" PRIu64, (int)strlen(report_titles[field]),
					      summary->values[field]);
		}
		buffer_put_text(text, "  ");
		put_name(text, summary, 16);
		buffer_put_byte(text, '\n');
		output_step(reading->output);
	}
	free(summaries);
}

static bool is_thread(const struct summary *summary)
{
	return summary->chunks->task->tid != summary->chunks->task->pid;
}

/* Returns the first task that has no parent here. The others are its siblings. */
static struct summary *link_family(struct summary *summaries, size_t count)
{
	struct summary *first = NULL;
	struct map by_tid = { 0 };

	for (size_t i = 0; i < count; i++)
		map_put(&by_tid, summaries[i].chunks->task->tid, &summaries[i]);
	for (struct summary *summary = summaries + count; summary-- > summaries;) {
		const struct task *task = summary->chunks->task;
		struct summary *parent =
			map_get(&by_tid, is_thread(summary) ? task->pid : task->parent_pid);

		/* Ids are reused, so they may form a cycle. */
		for (const struct summary *above = parent; above; above = above->parent)
			parent = above == summary ? NULL : parent;
		summary->parent = parent;
		summary->next_sibling = parent ? parent->first_child : first;
		*(parent ? &parent->first_child : &first) = summary;
	}
	map_free(&by_tid, NULL);
	return first;
}

static void put_graph_fields(const struct output *output, struct buffer *text,
			     const struct column_list *fields, const struct summary *summary)
{
	for (size_t i = 0; i < fields->count; i++) {
		const uint8_t field = fields->items[i];

		buffer_put_text(text, "  ");
		if (!summary)
			buffer_printf(text, "%*s", field == TASK_TID ? 8 : DURATION_WIDTH, "");
		else if (field == TASK_TID)
			buffer_printf(text, "[%6" PRIu64 "]", summary->values[field]);
		else
			color_put_duration(text,
					   summary->life_ns - (field == TASK_SELF
								       ? MIN(summary->idle_ns,
									     summary->life_ns)
								       : 0),
					   output->has_color);
	}
	buffer_put_text(text, fields->count ? " : " : "");
}

static void put_graph_node(struct output *output, const struct column_list *fields,
			   const struct summary *summary, const char *indent, bool is_set_apart)
{
	const enum color color = output->has_color && is_thread(summary) ? COLOR_GREEN : COLOR_NONE;
	struct buffer *text = &output->text;

	if (summary->parent && is_set_apart) {
		put_graph_fields(output, text, fields, NULL);
		buffer_printf(text, "%s |    \n", indent);
	}
	put_graph_fields(output, text, fields, summary);
	buffer_printf(text, "%s%s", indent,
		      !summary->parent	   ? ""
		      : is_thread(summary) ? " +-"
					   : " +----");
	color_begin(text, color);
	put_name(text, summary, 0);
	color_end(text, color);
	buffer_put_byte(text, '\n');
	output_step(output);
}

void view_task_graph(struct reading *reading, const void *view_options)
{
	static const char *const titles[] = { "TOTAL TIME", " SELF TIME", "   TID  " };
	static const char level[] = " |    ";
	const struct column_list *fields = &((const struct graph_options *)view_options)->fields;
	struct buffer *text = &reading->output->text, indent = { 0 };
	size_t count;
	struct summary *summaries = summarise_all(reading, &count);

	buffer_put_text(text, "========== TASK GRAPH ==========\n");
	for (size_t i = 0; i < fields->count; i++)
		buffer_printf(text, "%s%s", i ? "  " : "# ", titles[fields->items[i]]);
	buffer_put_text(text, fields->count ? "   TASK NAME\n" : "");
	for (const struct summary *at = link_family(summaries, count), *before = NULL; at;) {
		put_graph_node(reading->output, fields, at, buffer_string(&indent),
			       !is_thread(at) ||
				       (before && before != at->parent && !is_thread(before)));
		before = at;
		if (at->first_child) {
			buffer_put_text(&indent, !at->parent	    ? ""
						 : at->next_sibling ? level
								    : "      ");
			at = at->first_child;
			continue;
		}
		for (; at && !at->next_sibling; at = at->parent)
			indent.size -= MIN(indent.size, strlen(level));
		at = at ? at->next_sibling : NULL;
	}
	buffer_put_byte(text, '\n');
	buffer_free(&indent);
	free(summaries);
}

static uint64_t stored_bytes_of(const struct reading *reading, const struct task_chunks *chunks)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < chunks->count; i++)
		bytes += store_reader_chunk_bytes(reading->reader, chunks->entries[i].offset);
	return bytes;
}

void view_task_info(struct reading *reading, const void *options)
{
	const int64_t first_pid = catalog_number(reading->labels.catalog, "process.pid", 0);
	struct buffer *text = &reading->output->text;
	size_t count;

	(void)options;
	reading->rules.hide_calls = true;

	struct summary *summaries = summarise_all(reading, &count);

	buffer_put_text(text,
			"#         TIMESTAMP       FLAGS     TID    TASK              DATA SIZE\n");
	for (const struct summary *summary = summaries; summary < summaries + count; summary++) {
		const struct task *task = summary->chunks->task;
		const uint64_t time_ns = shown_clock_ns(&reading->clock, summary->chunks->first_ns);

		buffer_printf(text, " %13" PRIu64 ".%09" PRIu64 "  %c%c     [%6" PRIu32 "]  ",
			      time_ns / NS_PER_S, time_ns % NS_PER_S,
			      is_thread(summary) ? ' ' : 'F',
			      summary->has_exec || task->tid == first_pid ? 'S' : ' ', task->tid);
		put_name(text, summary, 16);
		buffer_printf(text, "  %9.3f MB\n",
			      (double)stored_bytes_of(reading, summary->chunks) / (1 << 20));
		output_step(reading->output);
	}
	free(summaries);
}

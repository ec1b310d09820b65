#include "view/trace/trace.h"

#include <inttypes.h>

#include "query/timeline.h"
#include "view/trace/task_files.h"
#include "view/trace/trace_json.h"

struct trace_view {
	const struct trace_options *options;
	struct output *output;
	struct trace_printer printer;
	struct trace_summary summary;
	/* The line of a syscall that has begun. It is shown only if another comes before its end.
	 */
	struct buffer waiting;
	uint32_t waiting_tid;
	uint64_t waiting_ns;
	struct map interrupted; /* by task: 1 + when the syscall of such a line began */
	uint64_t lines;
	struct task_files files;
};

struct trace_view *trace_view_create(const struct trace_options *options,
				     const struct catalog *catalog, struct output *output)
{
	struct trace_view *view = memory_zeroed(1, sizeof(*view));

	view->options = options;
	view->output = output;
	view->printer = (struct trace_printer){ &options->layout, { catalog }, output->has_color };
	view->summary.catalog = catalog;
	view->summary.is_merged = options->counts_order && !options->is_json;
	view->summary.hidden_endings = options->counts_order ? options->choice->hidden_endings : 0;
	view->files.prefix = options->file_prefix;
	return view;
}

bool trace_view_is_full(const struct trace_view *view)
{
	return view->lines >= view->options->max_lines || view->output->failure ||
	       view->files.failure;
}

void trace_view_show_waiting(struct trace_view *view, uint64_t before_ns)
{
	if (!view->waiting.size || view->waiting_ns >= before_ns || trace_view_is_full(view))
		return;
	buffer_put(&view->output->text, view->waiting.data, view->waiting.size);
	map_put(&view->interrupted, view->waiting_tid, (void *)(uintptr_t)(view->waiting_ns + 1));
	view->waiting.size = 0;
	view->lines++;
}

static void put_line(struct trace_view *view, const struct event *event)
{
	const bool is_syscall = event->schema->class == EVENT_SYSCALL;

	if (is_syscall && event->tid == view->waiting_tid)
		view->waiting.size = 0;
	trace_view_show_waiting(view, UINT64_MAX);
	if (trace_view_is_full(view))
		return;
	if (event->flags & EVENT_UNDER_WAY) {
		view->waiting_tid = event->tid;
		view->waiting_ns = event->time_ns;
		trace_line(&view->printer, &view->waiting, event, false);
		return;
	}

	const bool continues =
		is_syscall && view->interrupted.count &&
		(uintptr_t)map_remove(&view->interrupted, event->tid) == event->time_ns + 1;

	trace_line(&view->printer, &view->output->text, event, continues);
	view->lines += event->schema->class != EVENT_LOSS;
}

static void put_in_file(struct trace_view *view, const struct event *event)
{
	SCOPED struct buffer text = { 0 };

	if (view->options->is_json)
		trace_json(&view->printer, &text, event);
	else
		trace_line(&view->printer, &text, event, false);
	task_files_put(&view->files, event->tid, &text);
	view->lines++;
}

void trace_view_flush(struct trace_view *view)
{
	task_files_flush(&view->files);
	if (!view->output->failure)
		view->output->failure = view->files.failure;
}

void trace_view_put(struct trace_view *view, const struct event *event)
{
	const struct trace_options *options = view->options;
	const bool is_entry = event->flags & EVENT_UNDER_WAY;

	if (event->schema->class == EVENT_TASK)
		return;
	if (options->has_summary && !is_entry)
		trace_summary_add(&view->summary, event);
	if (options->hides_events || event->schema->class == EVENT_TALLY ||
	    trace_view_is_full(view) || trace_choice_hides(options->choice, event))
		return;
	/* A loss is of no one task, so it goes to the common output. */
	if (options->file_prefix && event->schema->class != EVENT_LOSS) {
		if (!is_entry)
			put_in_file(view, event);
	} else if (!options->is_json) {
		put_line(view, event);
	} else if (!is_entry) {
		trace_json(&view->printer, &view->output->text, event);
		view->lines += event->schema->class != EVENT_LOSS;
	}
	output_step(view->output);
}

void trace_view_finish(struct trace_view *view, bool reads_proc)
{
	const struct trace_options *options = view->options;
	const uint64_t referents = view->printer.referents;

	trace_view_show_waiting(view, UINT64_MAX);
	trace_view_flush(view);
	if (options->has_summary && options->is_json)
		trace_summary_print_json(&view->summary, view->output);
	else if (options->counts_order)
		trace_summary_print_counts(&view->summary, options->counts_order, view->output);
	else if (options->has_summary)
		trace_summary_print(&view->summary, options->has_errno_summary,
				    options->has_runtime, view->output);
	if (options->has_stats)
		buffer_printf(&view->output->text,
			      options->is_json ? "{\"type\":\"stats\",\"vfs_getname\":%" PRIu64
						 ",\"proc_getname\":%" PRIu64 "}\n"
					       : "Stats:\n  vfs_getname : %" PRIu64
						 "\n proc_getname: %" PRIu64 "\n",
			      reads_proc ? 0 : referents, reads_proc ? referents : 0);
}

void trace_view_destroy(struct trace_view *view)
{
	if (!view)
		return;
	trace_printer_free(&view->printer);
	trace_summary_free(&view->summary);
	task_files_free(&view->files);
	buffer_free(&view->waiting);
	map_free(&view->interrupted, NULL);
	free(view);
}

/* The start of a syscall's span is its entry. Any other span is shown once, at its end. */
static void put_step(struct trace_view *view, struct trace_gate *gate, const struct step *step,
		     struct event event)
{
	if (step->kind == STEP_BEGIN &&
	    (event.schema->class != EVENT_SYSCALL || (event.flags & EVENT_UNSTARTED)))
		return;
	if (step->kind == STEP_BEGIN)
		event.flags = EVENT_UNDER_WAY;
	if (trace_gate_admits(gate, &event))
		trace_view_put(view, &event);
}

void view_trace(struct reading *reading, const void *view_options)
{
	const struct trace_options *options = view_options;
	struct catalog *catalog = store_reader_catalog(reading->reader);
	const uint64_t start_ns = (uint64_t)catalog_number(
		catalog, "first_event_ns", (int64_t)store_reader_start_ns(reading->reader));
	struct trace_view *view = trace_view_create(options, catalog, reading->output);
	struct trace_gate gate = { options->choice,
				   options->targets,
				   catalog,
				   false,
				   true,
				   options->choice->switch_on.pattern,
				   options->targets->delay_ns
					   ? start_ns + options->targets->delay_ns
					   : 0,
				   UINT64_MAX };
	struct run run;

	reading->rules.hide_calls = true;
	reading->rules.hidden_classes |= 1U << EVENT_SCHED;
	view->printer.start_ns = start_ns;

	struct timeline *timeline = timeline_open(reading_without_samples(reading));

	while (!trace_view_is_full(view) && timeline_next(timeline, &run)) {
		const struct event *event = run.batch->event;

		if (event && event_is(event, &schema_task_exec))
			catalog_task(catalog, event->tid)->name = catalog_keep(
				catalog, string_format("%.*s", (int)event->values[0].number,
						       event->values[0].text));
		else if (event)
			put_step(view, &gate, run.first, *event);
	}
	trace_view_finish(view, false);
	timeline_close(timeline);
	trace_gate_free(&gate);
	trace_view_destroy(view);
}

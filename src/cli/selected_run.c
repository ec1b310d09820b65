#include "cli/selected_run.h"

#include <errno.h>

#include "cli/selector_plan.h"

enum {
	DEPTH_LIMIT = 1024
};

static bool after_events(void *context, bool is_idle)
{
	struct selected_run *run = context;
	const uint64_t now_ns = feed_release(run->feed, is_idle);

	if (now_ns)
		run->advance(run->context, now_ns, false);
	if (is_idle)
		output_flush(run->output);
	return now_ns && !run->output->failure;
}

static void after_all(void *context)
{
	struct selected_run *run = context;

	run->advance(run->context, feed_release_all(run->feed), true);
}

static int run_tasks(struct selected_run *run, struct invocation *invocation)
{
	struct tracing_options *options = &run->plan->tracing;
	struct tracing *tracing = NULL;

	options->after_events = after_events;
	options->context = run;
	options->map_text = &run->output->text;

	const int result = tracing_start(options, run->writer, &tracing, &invocation->error);

	if (result == 0) {
		tracing_run(tracing);
		after_all(run);
		loss_totals_warn(store_writer_losses(run->writer));
	}
	store_writer_discard(run->writer);
	invocation->wait_status = tracing_destroy(tracing);
	return result;
}

/* A stack of a call is the frames that are open, so with one the program's other functions are
 * traced too. */
static int plan_capture(const struct selected_run *run, struct record_plan *record,
			struct error *error)
{
	const struct trace_plan *plan = run->plan;
	const struct trace_targets *targets = &plan->targets;
	bool needs_kernel =
		     plan->choice.items.count || plan->choice.faults || plan->tracing.tasks.sampler,
	     needs_stacks = false, has_spans = false;

	ARRAY_EACH(selector, plan->selectors.items) {
		needs_stacks |= selector_needs_frames(selector) && selector->max_stack;
		has_spans |= selector->kind == SELECT_SPAN;
	}
	record->choice.is_glob = true;
	record->choice.takes_only_named = !needs_stacks;
	record->choice.log_filter = has_spans ? NULL : "off";
	record->options = (struct capture_options){
		.program = plan->tracing.program,
		.pid = targets->processes.pids.count ? targets->processes.pids.items[0] : 0,
		.properties = record->properties,
		.sources = { .calls = { &record->choice, NULL, DEPTH_LIMIT,
					!plan->tracing.program },
			     .tasks = plan->tracing.tasks,
			     .is_launch = plan->tracing.program }
	};
	if (targets->is_machine || targets->threads.pids.count || targets->has_cpus ||
	    targets->skips_children ||
	    targets->processes.pids.count + !!plan->tracing.program != 1) {
		return error_set(error, EINVAL,
				 "func: and span: events need a command or one -p, with no -a, -t, "
				 "-C or --no-inherit (or a recording, with --data)");
	}
	if (!needs_kernel)
		record->options.sources.tasks =
			(struct tasks_options){ true, true, plan->tracing.tasks.tracepoints };

	const int result = selector_plan_calls(&plan->selectors, record, error);

	record->properties[0] =
		(struct property){ "values.arguments", buffer_string(&record->arguments) };
	return result;
}

static int run_capture(struct selected_run *run, struct invocation *invocation)
{
	struct record_plan record = { 0 };
	struct capture_ending ending = { 0 };
	int result = plan_capture(run, &record, &invocation->error);

	record.options.command_line = invocation->arguments.all;
	record.options.listener =
		&(struct capture_listener){ run->writer, after_events, after_all, run };
	invocation->is_usage_error = result < 0;
	if (result == 0)
		result = capture_run(&record.options, &ending, &invocation->error);
	store_writer_discard(run->writer);
	invocation->wait_status = ending.wait_status;
	record_plan_free(&record);
	return result;
}

static int run_live(struct selected_run *run, struct invocation *invocation)
{
	struct trace_plan *plan = run->plan;
	struct selector_plan sources = { &plan->selectors, &plan->choice, &plan->tracing.tasks };
	int result = selector_plan_kernel(&sources, run->selection, &invocation->error);

	invocation->is_usage_error = result == -EINVAL || result == -ENOENT;
	if (result == 0) {
		const bool needs_frames = selectors_need_frames(&plan->selectors);

		run->writer = feed_listen(run->feed, !needs_frames && !plan->tracing.tasks.sampler);
		result = needs_frames ? run_capture(run, invocation) : run_tasks(run, invocation);
	}
	selector_plan_free(&sources);
	return result;
}

static int run_file(struct selected_run *run, struct invocation *invocation)
{
	struct reading reading;
	int result = reading_open(invocation, run->plan->input, &reading);

	if (result == 0 &&
	    (result = selectors_check_file(run->selection, &reading, &invocation->error)) < 0)
		invocation->is_usage_error = true;
	ARRAY_EACH(selector, run->plan->selectors.items)
		if (selector->kind == SELECT_PROFILE && !selector->max_stack)
			selector->max_stack = selector->command && strstr(selector->command, "-g")
						      ? TASKS_FRAME_LIMIT
						      : 1;
	if (result == 0 && run->begin)
		run->begin(run->context, reading.labels.catalog);
	if (result == 0)
		run->advance(run->context, feed_read(run->feed, &reading), true);
	reading_close(&reading);
	return result;
}

/* The fields of a call or a span are known only once one has come. */
static bool has_unusable(const struct selection *selection)
{
	ARRAY_EACH(failed, selection->kinds) {
		bool was_used = !failed->has_failed;

		ARRAY_EACH(kind, selection->kinds)
			was_used |= kind->selector == failed->selector &&
				    (kind->count || !kind->has_failed);
		if (!was_used)
			return true;
	}
	return false;
}

int selected_run(struct selected_run *run, struct invocation *invocation)
{
	const int result = run->plan->input ? run_file(run, invocation) : run_live(run, invocation);

	return result == 0 && has_unusable(run->selection)
		       ? error_set(&invocation->error, EINVAL,
				   "a selector suited none of its events")
		       : result;
}

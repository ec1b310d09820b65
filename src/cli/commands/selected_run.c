#include "cli/commands/selected_run.h"

#include <errno.h>

#include "base/duration.h"
#include "cli/options/selector_plan.h"
#include "event/clock.h"
#include "session/watch.h"

#define PULL_POLL_NS (5 * NS_PER_MS)

enum {
	DEPTH_LIMIT = 1024
};

static bool release(struct selected_run *run, bool is_idle)
{
	const uint64_t now_ns = feed_release(run->feed, is_idle);

	if (now_ns) {
		run->advance(run->context, now_ns, false);
		spreading_mark(run->spreading, now_ns);
	}
	if (is_idle)
		output_flush(run->output);
	return now_ns && !run->output->failure;
}

static bool after_events(void *context, bool is_idle)
{
	struct selected_run *run = context;

	spreading_pull(run->spreading);
	return release(run, is_idle);
}

static void after_all(void *context)
{
	struct selected_run *run = context;

	spreading_catch_up(run->spreading);
	run->advance(run->context, feed_release_all(run->feed), true);
}

/* A command that an expression runs may write to either. */
static struct result_streams result_streams_for(const struct selected_run *run)
{
	ARRAY_EACH(selector, run->plan->selectors.items)
		if (strstr(selector->typed, "system"))
			return (struct result_streams){ .output = true, .errors = true };
	return result_streams_of(run->output->fd);
}

static int start_nothing(void *context, struct counter_scope scope, struct error *error)
{
	(void)context, (void)scope, (void)error;
	return 0;
}

static uint64_t step_pulls(void *context, uint64_t now_ns)
{
	struct selected_run *run = context;
	const bool is_busy = spreading_pull(run->spreading);

	if (spreading_pulls_have_ended(run->spreading) || !release(run, true))
		return 0;
	return is_busy ? now_ns : now_ns + PULL_POLL_NS;
}

static int finish_pulls(void *context, int result, struct error *error)
{
	struct selected_run *run = context;

	if (result < 0)
		return result;

	const uint64_t end_ns = spreading_catch_up(run->spreading);

	feed_release_all(run->feed);
	run->advance(run->context, end_ns, true);
	loss_totals_warn(pipeline_losses(run->pipeline));
	return spreading_finish(run->spreading, error);
}

/* This needs no privileges. */
static int run_pulls(struct selected_run *run, struct invocation *invocation)
{
	return watch_run(&(struct watch_options){ run->plan->tracing.program, &run->plan->targets,
						  .start = start_nothing, step_pulls, finish_pulls,
						  run, .result_streams = result_streams_for(run) },
			 &invocation->wait_status, &invocation->error);
}

static int open_spreading(struct selected_run *run, struct invocation *invocation)
{
	const char *text = invocation->arguments.last[OPTION_CLOCK_OFFSET],
		   *amount = text ? text + (text[0] == '-' || text[0] == '+') : "0";
	uint64_t offset_ns;
	const int result =
		duration_parse(amount, strlen(amount), 1, &offset_ns)
			? spreading_open(
				  &(struct spreading_options){
					  &run->plan->selectors, run->feed, run->pipeline, text,
					  (int64_t)(text && text[0] == '-' ? -offset_ns
									   : offset_ns) },
				  &run->spreading, &invocation->error)
			: error_set(
				  &invocation->error, EINVAL,
				  "cannot use --clock-offset '%s': it must be a time, such as 20us "
				  "or -2.5s",
				  text);

	invocation->is_usage_error = result == -EINVAL;
	return result;
}

static int run_tasks(struct selected_run *run, struct invocation *invocation)
{
	struct tracing_options *options = &run->plan->tracing;
	struct tracing *tracing = NULL;

	options->after_events = after_events;
	options->context = run;
	options->map_text = &run->output->text;
	options->result_streams = result_streams_for(run);

	int result = tracing_start(options, run->pipeline, &tracing, &invocation->error);

	if (result == 0) {
		tracing_run(tracing);
		after_all(run);
		loss_totals_warn(pipeline_losses(run->pipeline));
		result = spreading_finish(run->spreading, &invocation->error);
	}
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
		has_spans |= selector->kind == SELECT_SPAN && !selector->pull;
	}
	record->choice.is_glob = true;
	record->choice.takes_only_named = !needs_stacks;
	record->choice.heap = run->heap;
	record->choice.log_filter = has_spans ? NULL : "off";
	record->options = (struct capture_options){
		.program = plan->tracing.program,
		.pid = targets->processes.pids.count ? targets->processes.pids.items[0] : 0,
		.properties = record->properties,
		/* A dropped free would show as a leak, so the heap's threads wait for room. */
		.sources = { .calls = { .choice = &record->choice,
					.max_depth = DEPTH_LIMIT,
					.drops_when_full = !plan->tracing.program && !run->heap },
			     .tasks = plan->tracing.tasks,
			     .is_launch = plan->tracing.program }
	};
	if (targets->is_machine || targets->threads.pids.count || targets->has_cpus ||
	    targets->skips_children ||
	    targets->processes.pids.count + !!plan->tracing.program != 1) {
		return error_set(error, EINVAL,
				 "%s a command or one -p, with no -a, -t, -C or --no-inherit (%s)",
				 run->heap ? "following the allocators needs"
					   : "func: and span: events need",
				 run->heap ? "or give the events, with --alloc and --free"
					   : "or a recording, with --data");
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
	record.options.result_streams = result_streams_for(run);
	record.options.listener =
		&(struct capture_listener){ run->pipeline, after_events, after_all, run };
	invocation->is_usage_error = result < 0;
	if (result == 0)
		result = capture_run(&record.options, &ending, &invocation->error);
	if (result == 0)
		result = spreading_finish(run->spreading, &invocation->error);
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
		const bool needs_frames = run->heap || selectors_need_frames(&plan->selectors);

		run->pipeline =
			feed_listen(run->feed, !needs_frames && !plan->tracing.tasks.sampler);
		if ((result = open_spreading(run, invocation)) == 0)
			result = (needs_frames			? run_capture
				  : trace_plan_only_pulls(plan) ? run_pulls
								: run_tasks)(run, invocation);
		spreading_close(run->spreading);
		pipeline_discard(run->pipeline);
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
	if (result == 0)
		result = open_spreading(run, invocation);
	if (result == 0 && run->begin)
		run->begin(run->context, reading.labels.catalog);
	if (result == 0) {
		run->advance(run->context, feed_read(run->feed, &reading), true);
		result = spreading_finish(run->spreading, &invocation->error);
	}
	spreading_close(run->spreading);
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

#include "cli/commands/selected_run.h"

#include "base/duration.h"
#include "cli/commands/sums_notice.h"
#include "cli/options/selector_plan.h"
#include "event/clock.h"

/* How long to read from other machines before what they sent is shown. */
#define PULL_NS (40 * NS_PER_MS)

enum {
	DEPTH_LIMIT = 1024
};

static bool only_pulls(const struct selected_run *run)
{
	return !run->heap && trace_plan_only_pulls(run->plan);
}

static bool after_events(void *context, bool is_idle)
{
	struct selected_run *run = context;

	while (spreading_pull(run->spreading) && only_pulls(run) &&
	       clock_now_ns() < run->released_ns + PULL_NS)
		continue;
	run->released_ns = clock_now_ns();
	if (only_pulls(run) && spreading_pulls_have_ended(run->spreading))
		return false;

	const uint64_t now_ns = feed_release(run->feed, is_idle);

	if (now_ns) {
		run->advance(run->context, now_ns, false);
		spreading_mark(run->spreading, now_ns);
	}
	if (is_idle)
		output_flush(run->output);
	return now_ns && !run->output->failure && !(run->is_over && run->is_over(run->context));
}

static int finish(void *context, const struct session *session, struct error *error)
{
	struct selected_run *run = context;

	if (run->stopped_ns)
		*run->stopped_ns = run->released_ns;

	const uint64_t pulled_ns = spreading_catch_up(run->spreading),
		       end_ns = feed_release_all(run->feed);

	(void)session;
	run->advance(run->context, only_pulls(run) ? pulled_ns : end_ns, true);
	loss_totals_warn(pipeline_losses(run->pipeline));
	return spreading_finish(run->spreading, error);
}

/* A command that an expression runs may write to either. */
static struct result_streams result_streams_for(const struct selected_run *run)
{
	ARRAY_EACH(selector, run->plan->selectors.items)
		if (strstr(selector->typed, "system"))
			return (struct result_streams){ .output = true, .errors = true };
	return result_streams_of(run->output->fd);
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

/* A stack of a call is the frames that are open, so with one the program's other functions are
 * traced too. */
static int plan_calls(const struct selected_run *run, struct record_plan *record,
		      struct session_options *session, struct error *error)
{
	const struct trace_plan *plan = run->plan;
	const struct trace_targets *targets = &plan->targets;
	bool needs_kernel = plan->choice.items.count || plan->choice.faults ||
			    plan->tasks.sampler || plan->tasks.tells_requests,
	     needs_stacks = false, has_spans = false;

	ARRAY_EACH(selector, plan->selectors.items) {
		needs_stacks |= selector_needs_frames(selector) && selector->max_stack;
		has_spans |= selector->kind == SELECT_SPAN && !selector->pull;
	}
	record->choice.is_glob = true;
	record->choice.takes_only_named = !needs_stacks;
	record->choice.heap = run->heap;
	record->choice.log_filter = has_spans ? NULL : "off";
	/* A dropped free would show as a leak, so the heap's threads wait for room. */
	record->calls =
		(struct calls_options){ .choice = &record->choice,
					.max_depth = DEPTH_LIMIT,
					.drops_when_full = !targets->program && !run->heap };
	session->sources =
		(struct source_options){ &record->calls, needs_kernel ? &plan->tasks : NULL,
					 .filters = &record->choice };
	session->destination.properties = record->properties;
	session->holds_programs = true;
	if (targets->is_machine || targets->threads.pids.count || targets->has_cpus ||
	    targets->skips_children || (targets->program && !trace_targets_are_launched(targets))) {
		return error_set(error, EINVAL,
				 "%s a command, -p or -G, with no -a, -t, -C or --no-inherit (%s)",
				 run->heap ? "following the allocators needs"
					   : "func: and span: events need",
				 run->heap ? "or give the events, with --alloc and --free"
					   : "or a recording, with --data");
	}

	const int result = selector_plan_calls(&plan->selectors, record, error);

	record->properties[0] =
		(struct property){ "values.arguments", buffer_string(&record->arguments) };
	return result;
}

static int run_sources(struct selected_run *run, struct invocation *invocation, bool needs_frames)
{
	struct trace_plan *plan = run->plan;
	struct record_plan record = { 0 };
	struct session_options session = {
		&plan->targets,
		/* Pulling alone needs no privileges. */
		.sources.tasks = only_pulls(run) ? NULL : &plan->tasks,
		.destination = { .live = run->pipeline, .command_line = invocation->arguments.all },
		.listener = { NULL, after_events, run }, .result_streams = result_streams_for(run),
		.duration_ns = plan->session.duration_ns
	};
	int result = needs_frames ? plan_calls(run, &record, &session, &invocation->error) : 0;

	plan->tasks.map_text = &run->output->text;
	/* The kernel can tell the cgroup of each event but a wait, so no process need be found. */
	if (plan->targets.cgroup && !needs_frames && plan->tasks.skips_scheduling) {
		plan->choice.cgroup = plan->targets.cgroup;
		plan->targets.is_machine = true;
	}
	invocation->is_usage_error = result < 0;
	if (result == 0)
		result = run_session(invocation, session, finish);
	record_plan_free(&record);
	return result;
}

static int run_live(struct selected_run *run, struct invocation *invocation)
{
	struct trace_plan *plan = run->plan;
	struct selector_plan sources = { &plan->selectors, &plan->choice, &plan->tasks };
	int result = selector_plan_kernel(&sources, run->selection, &invocation->error);

	invocation->is_usage_error = result == -EINVAL || result == -ENOENT;
	if (result == 0) {
		const bool needs_frames = run->heap || selectors_need_frames(&plan->selectors);

		run->pipeline = feed_listen(run->feed, !needs_frames && !plan->tasks.sampler);
		if ((result = open_spreading(run, invocation)) == 0)
			result = run_sources(run, invocation, needs_frames);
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
		sums_notice(&reading, &run->plan->selectors, NULL);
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

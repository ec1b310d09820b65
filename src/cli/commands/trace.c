/* `weft trace`: live, into a recording, or from a file. */
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/text.h"
#include "cli/commands/selected_run.h"
#include "cli/commands/sums_notice.h"
#include "cli/options/selector_plan.h"
#include "event/clock.h"
#include "kernel/readers.h"
#include "session/launch.h"
#include "view/trace/selected_trace.h"

struct trace_run {
	struct trace_plan plan;
	struct pipeline *pipeline;
	struct trace_view *view;
	struct output output;
	bool is_terminal;
};

/* As in perf, a file that has something in it moves to .old. */
static int open_output(struct trace_run *run, struct invocation *invocation)
{
	const char *path = run->plan.records || run->plan.view.file_prefix ? NULL
									   : run->plan.output,
		   *input = run->plan.input;
	struct stat file, source;

	run->output.fd = path ? STDOUT_FILENO : STDERR_FILENO;
	if (path && strcmp(path, "-") != 0) {
		SCOPED char *old = string_format("%s.old", path);

		if (lstat(path, &file) == 0 && S_ISREG(file.st_mode) && file.st_size &&
		    !(input && stat(input, &source) == 0 && source.st_dev == file.st_dev &&
		      source.st_ino == file.st_ino))
			rename(path, old);
		run->output.fd = read_open_output(path, input ? input : "", &invocation->error);
	}
	run->is_terminal = isatty(run->output.fd);
	run->output.has_color = read_wants_color(&invocation->arguments, run->output.fd);
	return MIN(run->output.fd, 0);
}

static void leave_out_own(struct trace_run *run)
{
	const struct trace_plan *plan = &run->plan;
	struct pid_list *left_out = &run->plan.targets.left_out;
	SCOPED struct pid_list readers = { 0 };
	struct proc_task task;

	ARRAY_PUSH(left_out->pids, getpid());
	if (!plan->records || strcmp(plan->output, "-") == 0)
		readers_find(plan->records ? STDOUT_FILENO : run->output.fd, &readers);
	ARRAY_EACH(pid, readers.pids) {
		if (!pid_list_holds(left_out, *pid) && proc_task_read(*pid, &task) == 0)
			notice("leaving out %s/%d, which carries this output", task.name, *pid);
		ARRAY_PUSH(left_out->pids, *pid);
	}
}

static void show_event(void *context, const struct event *event)
{
	trace_view_put(((struct trace_run *)context)->view, event);
}

static bool after_events(void *context, bool is_idle)
{
	struct trace_run *run = context;

	if (run->view && run->is_terminal)
		trace_view_show_waiting(run->view, clock_now_ns() - NS_PER_S);
	if (is_idle && run->view)
		trace_view_flush(run->view);
	if (is_idle)
		output_flush(&run->output);
	return !run->view || !trace_view_is_full(run->view);
}

static int finish(void *context, const struct session *session, struct error *error)
{
	struct trace_run *run = context;

	(void)error;
	if (run->view)
		trace_view_finish(run->view, session_uses_ptrace(session));
	output_flush(&run->output);
	if (run->view)
		loss_totals_warn(pipeline_losses(run->pipeline));
	return 0;
}

static int trace_live(struct trace_run *run, struct invocation *invocation)
{
	struct trace_plan *plan = &run->plan;

	if (plan->records) {
		plan->session.destination.path = plan->output;
	} else {
		plan->session.destination.live = run->pipeline =
			pipeline_create_live(show_event, run);
		run->view = trace_view_create(&plan->view, pipeline_catalog(run->pipeline),
					      &run->output);
	}
	plan->session.listener = (struct session_listener){ NULL, after_events, run };
	plan->tasks.map_text = &run->output.text;
	if (run->view || plan->tasks.map_name)
		plan->session.result_streams = result_streams_of(run->output.fd);
	if (plan->targets.is_machine)
		leave_out_own(run);

	const int result = run_session(invocation, plan->session, finish);

	trace_view_destroy(run->view);
	pipeline_discard(run->pipeline);
	return result;
}

static bool withholds_data(const struct catalog *catalog)
{
	ARRAY_EACH(schema, catalog->schemas)
		for (uint32_t i = 0; schema->name && i < schema->field_count; i++)
			if (field_is_withheld(&schema->fields[i]))
				return true;
	return false;
}

static int check_against_file(const struct trace_choice *choice, const struct reading *reading,
			      struct error *error)
{
	SCOPED ARRAY(const struct schema *) schemas = { 0 };

	ARRAY_EACH(schema, reading->labels.catalog->schemas)
		if (schema->name && schema->class >= EVENT_PROGRAM)
			ARRAY_PUSH(schemas, schema);
	ARRAY_EACH(item, choice->items) {
		const char *nearest = NULL;
		bool is_found = item->kind != CHOSEN_TRACEPOINTS;

		ARRAY_EACH(schema, schemas) {
			is_found |= fnmatch(item->pattern, (*schema)->name, 0) == 0;
			nearest = text_nearer(item->pattern, nearest, (*schema)->name);
		}
		if (!is_found)
			return error_set(error, ENOENT, "%s has no event %s (%s%s)", reading->path,
					 item->pattern,
					 nearest ? "the nearest is " : "it has no tracepoints",
					 nearest ? nearest : "");
	}
	return trace_gate_check(choice, schemas.items, NULL, schemas.count,
				withholds_data(reading->labels.catalog) ? 0 : TASKS_DATA_BYTES,
				error);
}

static int trace_file(struct trace_run *run, struct invocation *invocation)
{
	struct reading reading;

	invocation->prints_tracepoints = run->plan.prints_tracepoints;

	int result = reading_open(invocation, run->plan.input, &reading);

	if (result == 0 && run->plan.view.layout.times.clock &&
	    !catalog_property(reading.labels.catalog, "clock.wall_offset_ns"))
		result = error_set(&invocation->error, EINVAL,
				   "cannot use -tt or -ttt: %s does not have the time of day",
				   run->plan.input);
	if (result == 0 &&
	    (result = check_against_file(&run->plan.choice, &reading, &invocation->error)) == 0 &&
	    (result = open_output(run, invocation)) == 0) {
		reading.output = &run->output;
		view_trace(&reading, &run->plan.view);
		output_flush(&run->output);
		sums_notice(&reading, NULL, &run->plan.choice);
	}
	reading_close(&reading);
	return result;
}

static void advance(void *context, uint64_t now_ns, bool is_last)
{
	(void)now_ns;
	if (is_last)
		selected_trace_finish(context);
}

static int trace_selected(struct trace_run *run, struct invocation *invocation)
{
	struct trace_plan *plan = &run->plan;
	const char *path = invocation->arguments.last[TRACE_FLAME_GRAPH];
	struct output folded = { .fd = path ? read_open_output(path, plan->input ? plan->input : "",
							       &invocation->error)
					    : 0 };
	struct selected_trace trace = { { &plan->selectors, &plan->tracepoints.formats },
					&plan->view,
					&run->output,
					path ? &folded : NULL,
					plan->input };
	int result = folded.fd < 0 ? folded.fd : open_output(run, invocation);

	selected_trace_init(&trace);
	if (result == 0 && plan->targets.is_machine && !trace_plan_only_pulls(plan))
		leave_out_own(run);
	if (result == 0)
		result = selected_run(&(struct selected_run){ plan, &trace.selection, trace.feed,
							      &run->output, NULL, advance, &trace },
				      invocation);
	selected_trace_free(&trace);
	return read_close_output(&folded, path, result, &invocation->error);
}

static int record_selected(struct trace_run *run, struct invocation *invocation)
{
	struct trace_plan *plan = &run->plan;
	struct selection selection = { &plan->selectors, &plan->tracepoints.formats };
	struct selector_plan sources = { &plan->selectors, &plan->choice, &plan->tasks };
	int result = selector_plan_kernel(&sources, &selection, &invocation->error);

	plan->tasks.selection = &selection;
	invocation->is_usage_error = result == -EINVAL || result == -ENOENT;
	if (result == 0)
		result = trace_live(run, invocation);
	plan->tasks.selection = NULL;
	selection_free(&selection);
	selector_plan_free(&sources);
	return result;
}

int command_trace(struct invocation *invocation)
{
	struct trace_run run = { .output.fd = STDERR_FILENO };
	int result = trace_plan_make(&run.plan, &invocation->arguments, &invocation->error);

	if (result == 0)
		result = read_check_options(invocation);
	invocation->is_usage_error = result == -EINVAL || result == -ENOENT;
	if (result == 0)
		result = launch_find_program(run.plan.targets.program, &invocation->error);
	if (result == 0 && run.plan.uses_feed)
		result = (run.plan.records ? record_selected : trace_selected)(&run, invocation);
	else if (result == 0 && run.plan.input)
		result = trace_file(&run, invocation);
	else if (result == 0 && (result = open_output(&run, invocation)) == 0)
		result = trace_live(&run, invocation);
	result = read_close_output(&run.output, run.plan.output ? run.plan.output : "the trace",
				   result, &invocation->error);
	trace_plan_free(&run.plan);
	return result;
}

/* `weft trace`: live, into a recording, or from a file. */
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/commands/selected_run.h"
#include "cli/options/selector_plan.h"
#include "cli/options/trace_plan.h"
#include "kernel/readers.h"
#include "session/properties.h"
#include "view/trace/selected_trace.h"

#define FLUSH_NS (200 * NS_PER_MS)

struct session {
	struct trace_plan plan;
	struct pipeline *pipeline;
	struct trace_view *view;
	struct output output;
	uint64_t flushed_ns;
	bool is_terminal;
};

/* As in perf, a file that has something in it moves to .old. */
static int open_output(struct session *session, struct invocation *invocation)
{
	const char *path = session->plan.records ? NULL : session->plan.output,
		   *input = session->plan.input;
	struct stat file, source;

	session->output.fd = path ? STDOUT_FILENO : STDERR_FILENO;
	if (path && strcmp(path, "-") != 0) {
		char *old = string_format("%s.old", path);

		if (lstat(path, &file) == 0 && S_ISREG(file.st_mode) && file.st_size &&
		    !(input && stat(input, &source) == 0 && source.st_dev == file.st_dev &&
		      source.st_ino == file.st_ino))
			rename(path, old);
		free(old);
		session->output.fd = read_open_output(path, input ? input : "", &invocation->error);
	}
	session->is_terminal = isatty(session->output.fd);
	session->output.has_color = read_wants_color(&invocation->arguments, session->output.fd);
	return MIN(session->output.fd, 0);
}

static void leave_out_own(struct session *session)
{
	const struct trace_plan *plan = &session->plan;
	struct pid_list *left_out = &session->plan.targets.left_out, readers = { 0 };
	struct proc_task task;

	ARRAY_PUSH(left_out->pids, getpid());
	if (!plan->records || strcmp(plan->output, "-") == 0)
		readers_find(plan->records ? STDOUT_FILENO : session->output.fd, &readers);
	ARRAY_EACH(pid, readers.pids) {
		if (!pid_list_holds(left_out, *pid) && proc_task_read(*pid, &task) == 0)
			notice("leaving out %s/%d, which carries this output", task.name, *pid);
		ARRAY_PUSH(left_out->pids, *pid);
	}
	free(readers.pids.items);
}

static void show_event(void *context, const struct event *event)
{
	trace_view_put(((struct session *)context)->view, event);
}

static bool after_events(void *context, bool is_idle)
{
	struct session *session = context;
	const uint64_t now_ns = clock_now_ns();

	if (session->view && session->is_terminal)
		trace_view_show_waiting(session->view, now_ns - NS_PER_S);
	if (is_idle)
		output_flush(&session->output);
	if (!session->view && now_ns - session->flushed_ns > FLUSH_NS) {
		pipeline_flush(session->pipeline);
		session->flushed_ns = now_ns;
	}
	return session->view ? !trace_view_is_full(session->view)
			     : !pipeline_failed(session->pipeline);
}

static int open_writer(struct session *session, struct invocation *invocation)
{
	if (!session->plan.records) {
		session->pipeline = pipeline_create_live(show_event, session);
		session->view = trace_view_create(
			&session->plan.view, pipeline_catalog(session->pipeline), &session->output);
		return 0;
	}

	const int result =
		pipeline_create_file(session->plan.output, &session->pipeline, &invocation->error);

	if (result == 0)
		properties_write_machine(session->pipeline, invocation->arguments.all);
	return result;
}

static int trace_live(struct session *session, struct invocation *invocation)
{
	struct tracing_options *options = &session->plan.tracing;
	struct tracing *tracing = NULL;
	int result = open_writer(session, invocation);

	if (result < 0)
		return result;
	options->after_events = after_events;
	options->context = session;
	options->map_text = &session->output.text;
	if (session->view || options->map_name)
		options->result_streams = result_streams_of(session->output.fd);
	if (session->plan.targets.is_machine)
		leave_out_own(session);
	if ((result = tracing_start(options, session->pipeline, &tracing, &invocation->error)) <
	    0) {
		pipeline_discard(session->pipeline);
	} else {
		tracing_run(tracing);
		if (session->view)
			trace_view_finish(session->view, tracing_uses_ptrace(tracing));
		output_flush(&session->output);
		loss_totals_warn(pipeline_losses(session->pipeline));
		pipeline_property(session->pipeline, "end_ns", "%" PRIu64, clock_now_ns());
		result = pipeline_finish(session->pipeline, &invocation->error);
	}
	trace_view_destroy(session->view);
	invocation->wait_status = tracing_destroy(tracing);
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
	ARRAY(const struct schema *) schemas = { 0 };
	int result = 0;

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
		if (!is_found && result == 0)
			result = error_set(error, ENOENT, "%s has no event %s (%s%s)",
					   reading->path, item->pattern,
					   nearest ? "the nearest is " : "it has no tracepoints",
					   nearest ? nearest : "");
	}
	if (result == 0)
		result = trace_gate_check(
			choice, schemas.items, NULL, schemas.count,
			withholds_data(reading->labels.catalog) ? 0 : TASKS_DATA_BYTES, error);
	free(schemas.items);
	return result;
}

static int trace_file(struct session *session, struct invocation *invocation)
{
	struct reading reading;

	invocation->prints_tracepoints = session->plan.prints_tracepoints;

	int result = reading_open(invocation, session->plan.input, &reading);

	if (result == 0 &&
	    (result = check_against_file(&session->plan.choice, &reading, &invocation->error)) ==
		    0 &&
	    (result = open_output(session, invocation)) == 0) {
		reading.output = &session->output;
		view_trace(&reading, &session->plan.view);
		output_flush(&session->output);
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

static int trace_selected(struct session *session, struct invocation *invocation)
{
	struct trace_plan *plan = &session->plan;
	const char *path = invocation->arguments.last[TRACE_FLAME_GRAPH];
	struct output folded = { .fd = path ? read_open_output(path, plan->input ? plan->input : "",
							       &invocation->error)
					    : 0 };
	struct selected_trace trace = { { &plan->selectors, &plan->tracepoints.formats },
					&plan->view,
					&session->output,
					path ? &folded : NULL,
					plan->input };
	int result = folded.fd < 0 ? folded.fd : open_output(session, invocation);

	selected_trace_init(&trace);
	if (result == 0 && plan->targets.is_machine && !trace_plan_only_pulls(plan))
		leave_out_own(session);
	if (result == 0)
		result = selected_run(&(struct selected_run){ plan, &trace.selection, trace.feed,
							      &session->output, NULL, advance,
							      &trace },
				      invocation);
	selected_trace_free(&trace);
	return read_close_output(&folded, path, result, &invocation->error);
}

static int record_selected(struct session *session, struct invocation *invocation)
{
	struct trace_plan *plan = &session->plan;
	struct selection selection = { &plan->selectors, &plan->tracepoints.formats };
	struct selector_plan sources = { &plan->selectors, &plan->choice, &plan->tracing.tasks };
	int result = selector_plan_kernel(&sources, &selection, &invocation->error);

	plan->tracing.tasks.selection = &selection;
	invocation->is_usage_error = result == -EINVAL || result == -ENOENT;
	if (result == 0)
		result = trace_live(session, invocation);
	plan->tracing.tasks.selection = NULL;
	selection_free(&selection);
	selector_plan_free(&sources);
	return result;
}

int command_trace(struct invocation *invocation)
{
	struct session session = { .output.fd = STDERR_FILENO };
	int result = trace_plan_make(&session.plan, &invocation->arguments, &invocation->error);

	if (result == 0)
		result = read_check_options(invocation);
	invocation->is_usage_error = result == -EINVAL || result == -ENOENT;
	if (result == 0 && session.plan.uses_feed)
		result = (session.plan.records ? record_selected : trace_selected)(&session,
										   invocation);
	else if (result == 0 && session.plan.input)
		result = trace_file(&session, invocation);
	else if (result == 0 && (result = open_output(&session, invocation)) == 0)
		result = trace_live(&session, invocation);
	result = read_close_output(&session.output,
				   session.plan.output ? session.plan.output : "the trace", result,
				   &invocation->error);
	trace_plan_free(&session.plan);
	return result;
}

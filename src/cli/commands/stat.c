/* `weft stat` */
#include "view/stat.h"

#include "base/duration.h"
#include "base/text.h"
#include "cli/commands.h"
#include "session/launch.h"
#include "source/counters/counting.h"

#define DEFAULT_EVENTS                                                                             \
	"task-clock,context-switches,cpu-migrations,page-faults,cycles,instructions,branches,"     \
	"branch-misses"

struct stat_run {
	struct session_options session;
	struct trace_targets targets;
	struct perf_specs specs;
	struct counting_options counting;
	struct stat_layout layout;
	struct output output;
};

static char *title_of(const struct stat_run *run, const struct arguments *arguments)
{
	const char *const *given = arguments->last;
	struct buffer title = { 0 };

	if (run->targets.is_machine)
		return given[TRACE_CPU] ? string_format("'CPU(s) %s'", given[TRACE_CPU])
					: string_copy("'system wide'");
	if (run->targets.cgroup)
		return string_format("cgroup '%s'", run->targets.cgroup);
	if (given[TRACE_PID] || given[TRACE_TID])
		return string_format("%s id '%s'", given[TRACE_PID] ? "process" : "thread",
				     given[given[TRACE_PID] ? TRACE_PID : TRACE_TID]);
	for (char *const *word = arguments->rest; *word; word++) {
		buffer_put_byte(&title, title.size ? ' ' : '\'');
		text_escape(&title, *word, strlen(*word));
	}
	buffer_put_byte(&title, '\'');
	return buffer_string(&title);
}

static int parse(struct stat_run *run, const struct arguments *arguments, struct error *error)
{
	const char *const *given = arguments->last;
	int result = session_plan_parse_all(&run->session, &run->targets, arguments, error);

	ARRAY_EACH(option, arguments->given)
		if (result == 0 && option->id == PERF_EVENT)
			result = perf_specs_add(&run->specs, option->value, error);
	if (result < 0 ||
	    (!given[PERF_EVENT] &&
	     (result = perf_specs_add(&run->specs, DEFAULT_EVENTS, error)) < 0) ||
	    (result = arguments_duration(arguments, STAT_INTERVAL, NS_PER_MS,
					 &run->counting.interval_ns, error)) < 0)
		return result;
	if (given[STAT_INTERVAL] && run->counting.interval_ns < NS_PER_MS)
		return error_set(error, EINVAL,
				 "cannot use --interval-print '%s': it must be 1 ms or more",
				 given[STAT_INTERVAL]);
	if (given[STAT_SEPARATOR] && given[STAT_JSON])
		return error_set(error, EINVAL, "give -x or --json, but not both");
	run->layout = (struct stat_layout){ given[STAT_SEPARATOR], title_of(run, arguments),
					    given[STAT_JSON], run->counting.interval_ns };
	return 0;
}

static void show(void *context, const struct tallies *tallies, uint64_t elapsed_ns,
		 uint64_t length_ns)
{
	struct stat_run *run = context;

	stat_print(&run->output.text, &run->layout, tallies, elapsed_ns, length_ns);
	output_flush(&run->output);
}

static bool can_print(void *context, bool is_idle)
{
	(void)is_idle;
	return !((struct stat_run *)context)->output.failure;
}

int command_stat(struct invocation *invocation)
{
	const struct arguments *arguments = &invocation->arguments;
	const char *path = arguments->last[STAT_OUTPUT];
	struct stat_run run = { { .sources.counting = &run.counting,
				  .destination.path = arguments->last[OPTION_DATA],
				  .listener = { NULL, can_print, &run } },
				.counting = { &run.specs, 0, show, &run },
				.output.fd = path ? STDOUT_FILENO : STDERR_FILENO };
	struct error *error = &invocation->error;
	int result = parse(&run, arguments, error);

	invocation->is_usage_error = result == -EINVAL;
	if (result == 0)
		result = launch_find_program(run.targets.program, error);
	if (result == 0 && path && strcmp(path, "-") != 0 &&
	    (run.output.fd = read_open_output(path, "", error)) < 0)
		result = run.output.fd;
	run.session.result_streams = result_streams_of(run.output.fd);
	if (result == 0)
		result = run_session(invocation, run.session, NULL);

	const int failure = output_finish(&run.output);

	if (result == 0 && failure && failure != -EPIPE)
		result = error_system(error, -failure, "cannot write %s",
				      path ? path : "the counts");
	perf_specs_free(&run.specs);
	trace_targets_free(&run.targets);
	free((char *)run.layout.title);
	return result;
}

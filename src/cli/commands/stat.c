/* `weft stat` */
#include "view/stat.h"
#include "base/duration.h"
#include "base/text.h"
#include "cli/options/trace_plan.h"
#include "cli/options/watched.h"
#include "source/series.h"

#define DEFAULT_EVENTS                                                                             \
	"task-clock,context-switches,cpu-migrations,page-faults,cycles,instructions,branches,"     \
	"branch-misses"

struct stat_run {
	struct watch_options watch;
	struct trace_targets targets;
	struct perf_specs specs;
	struct tallies tallies;
	struct stat_layout layout;
	struct output output;
	struct series_writer series;
	uint64_t interval_ns, start_ns, read_ns, next_ns;
};

static char *title_of(const struct stat_run *run, const struct arguments *arguments)
{
	const char *const *given = arguments->last;
	struct buffer title = { 0 };

	if (run->targets.is_machine)
		return given[TRACE_CPU] ? string_format("'CPU(s) %s'", given[TRACE_CPU])
					: string_copy("'system wide'");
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
	int result = watched_parse(&run->watch, &run->targets, arguments, error);

	ARRAY_EACH(option, arguments->given)
		if (result == 0 && option->id == PERF_EVENT)
			result = perf_specs_add(&run->specs, option->value, error);
	if (result < 0 ||
	    (!given[PERF_EVENT] &&
	     (result = perf_specs_add(&run->specs, DEFAULT_EVENTS, error)) < 0) ||
	    (result = arguments_duration(arguments, STAT_INTERVAL, NS_PER_MS, &run->interval_ns,
					 error)) < 0)
		return result;
	if (given[STAT_INTERVAL] && run->interval_ns < NS_PER_MS)
		return error_set(error, EINVAL,
				 "cannot use --interval-print '%s': it must be 1 ms or more",
				 given[STAT_INTERVAL]);
	if (given[STAT_SEPARATOR] && given[STAT_JSON])
		return error_set(error, EINVAL, "give -x or --json, but not both");
	run->layout = (struct stat_layout){ given[STAT_SEPARATOR], title_of(run, arguments),
					    given[STAT_JSON], run->interval_ns };
	return 0;
}

static int start(void *context, struct counter_scope scope, struct error *error)
{
	struct stat_run *run = context;
	const int result = tallies_open(&run->tallies, &run->specs, scope, false, error);

	run->start_ns = run->read_ns = clock_now_ns();
	run->next_ns = run->interval_ns ? run->start_ns + run->interval_ns : UINT64_MAX;
	run->series = (struct series_writer){ run->watch.pipeline, "stat" };
	if (result < 0)
		return result;
	/* What was counted while the rest was being opened is left out. */
	tallies_read(&run->tallies);
	ARRAY_EACH(event, run->tallies.events)
		if (!event->problem.text[0])
			return 0;
	*error = run->tallies.events.items[0].problem;
	return -ENOTSUP;
}

static void show(struct stat_run *run)
{
	const uint64_t now_ns = clock_now_ns();

	tallies_read(&run->tallies);
	stat_print(&run->output.text, &run->layout, &run->tallies, now_ns - run->start_ns,
		   now_ns - run->read_ns);
	output_flush(&run->output);
	ARRAY_EACH(event, run->tallies.events)
		if (run->watch.pipeline && tallies_sum(event, -1).running_ns)
			series_put(&run->series, (struct series_owner){ "host", 0, "counts" },
				   now_ns,
				   (struct series_point){ event->spec->name,
							  perf_spec_is_clock(event->spec) ? "ns"
											  : "count",
							  "change", tallies_sum(event, -1).value });
	run->read_ns = now_ns;
}

static uint64_t step(void *context, uint64_t now_ns)
{
	struct stat_run *run = context;

	if (now_ns >= run->next_ns) {
		show(run);
		run->next_ns += ROUND_UP(now_ns - run->next_ns + 1, run->interval_ns);
	}
	return run->output.failure ? 0 : run->next_ns;
}

static int finish(void *context, int result, struct error *error)
{
	struct stat_run *run = context;

	if (result == 0)
		show(run);
	return watched_end_recording(&run->watch, result, error);
}

int command_stat(struct invocation *invocation)
{
	const struct arguments *arguments = &invocation->arguments;
	const char *recording = arguments->last[OPTION_DATA], *path = arguments->last[STAT_OUTPUT];
	struct stat_run run = { { .start = start, step, finish, &run, .uses_scope = true },
				.output.fd = path ? STDOUT_FILENO : STDERR_FILENO };
	struct error *error = &invocation->error;
	int result = parse(&run, arguments, error);

	invocation->is_usage_error = result == -EINVAL;
	if (result == 0 && path && strcmp(path, "-") != 0 &&
	    (run.output.fd = read_open_output(path, "", error)) < 0)
		result = run.output.fd;
	run.watch.result_streams = result_streams_of(run.output.fd);
	if (result == 0 && (!recording || (result = watched_begin_recording(
						   &run.watch, recording, arguments, error)) == 0))
		result = watch_run(&run.watch, &invocation->wait_status, error);

	const int failure = output_finish(&run.output);

	if (result == 0 && failure && failure != -EPIPE)
		result = error_system(error, -failure, "cannot write %s",
				      path ? path : "the counts");
	series_free(&run.series);
	tallies_close(&run.tallies);
	perf_specs_free(&run.specs);
	trace_targets_free(&run.targets);
	free((char *)run.layout.title);
	return result;
}

/* `weft collect` */
#include "base/file.h"
#include "cli/options/trace_plan.h"
#include "cli/options/watched.h"
#include "export/exports.h"
#include "source/collect/collector.h"

#define DEFAULT_TRACE "trace.perfetto"

struct collect {
	struct watch_options watch;
	struct invocation *invocation;
	struct trace_targets targets;
	struct collect_config config;
	struct collector *collector;
	const char *trace;
	char *recording;
	int trace_fd;
};

static int start(void *context, struct counter_scope scope, struct error *error)
{
	struct collect *collect = context;
	const int result = collector_start(&(struct collector_options){ &collect->config, scope },
					   collect->watch.pipeline, &collect->collector, error);

	if (result < 0)
		return result;
	collect->trace_fd = strcmp(collect->trace, "-") == 0
				    ? dup(STDOUT_FILENO)
				    : read_open_output(collect->trace, collect->recording, error);
	return MIN(collect->trace_fd, 0);
}

static uint64_t step(void *context, uint64_t now_ns)
{
	return collector_step(((struct collect *)context)->collector, now_ns);
}

static int export(struct collect *collect, struct error *error)
{
	struct output output = { .fd = collect->trace_fd };
	struct reading reading;
	int result = reading_open(collect->invocation, collect->recording, &reading);

	reading.output = &output;
	if (result == 0)
		perfetto_export(&reading, NULL);
	loss_totals_free(&reading.losses);
	reading_close(&reading);
	if (result == 0 && (result = output_finish(&output)) < 0)
		error_system(error, -result, "cannot write %s", collect->trace);
	return result;
}

static int finish(void *context, int result, struct error *error)
{
	struct collect *collect = context;

	collector_stop(collect->collector);
	collector_destroy(collect->collector);
	result = watched_end_recording(&collect->watch, result, error);
	if (result == 0)
		result = export(collect, error);
	file_close(collect->trace_fd);
	return result;
}

static int print_config(struct error *error)
{
	struct output output = { .fd = STDOUT_FILENO };

	collect_config_print(&output.text);

	const int result = output_finish(&output);

	return result < 0 ? error_system(error, -result, "cannot write to standard output") : 0;
}

static bool is_same_file(const char *a, const char *b)
{
	char *first = realpath(a, NULL), *second = realpath(b, NULL);
	const bool is_same = first && second && strcmp(first, second) == 0;

	free(first);
	free(second);
	return is_same;
}

static int parse(struct collect *collect, const struct arguments *arguments, struct error *error)
{
	const char *data = arguments->last[COLLECT_DATA];

	collect->trace =
		arguments->last[COLLECT_OUTPUT] ? arguments->last[COLLECT_OUTPUT] : DEFAULT_TRACE;
	if (!arguments->operand)
		return error_set(
			error, EINVAL,
			"give a configuration file (`weft collect --print-config` prints one)");
	if (is_same_file(arguments->operand, collect->trace) ||
	    (data && is_same_file(arguments->operand, data)))
		return error_set(error, EINVAL, "cannot write %s: it is the configuration",
				 arguments->operand);
	if (data && strcmp(data, "-") == 0)
		return error_set(error, EINVAL,
				 "cannot use --data -: the trace is made from that file");

	const int result = collect_config_read(&collect->config, arguments->operand, error);

	return result < 0 ? result
			  : watched_parse(&collect->watch, &collect->targets, arguments, error);
}

int command_collect(struct invocation *invocation)
{
	const struct arguments *arguments = &invocation->arguments;
	const char *data = arguments->last[COLLECT_DATA];
	struct collect collect = { { .start = start, step, finish, &collect },
				   invocation,
				   .trace_fd = -1 };
	struct error *error = &invocation->error;

	if (arguments->last[COLLECT_PRINT])
		return print_config(error);

	int result = parse(&collect, arguments, error);
	const int fd = result < 0 || data ? -1 : file_create_temporary();

	invocation->is_usage_error = result == -EINVAL;
	collect.watch.shows_status = isatty(STDERR_FILENO);
	collect.watch.uses_scope = collect.config.modules[MODULE_PROFILER].is_on ||
				   collect.config.modules[MODULE_COUNTERS].is_on;
	collect.recording = data ? string_copy(data) : string_format("/proc/self/fd/%d", fd);
	if (result == 0 && !data && fd < 0)
		result = error_system(
			error, -fd,
			"cannot make a temporary recording (set TMPDIR, or name one with --data)");
	if (result == 0 && (result = watched_begin_recording(&collect.watch, collect.recording,
							     arguments, error)) == 0)
		result = watch_run(&collect.watch, &invocation->wait_status, error);
	file_close(fd);
	free(collect.recording);
	collect_config_free(&collect.config);
	trace_targets_free(&collect.targets);
	return result;
}

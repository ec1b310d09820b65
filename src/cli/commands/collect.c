/* `weft collect` */
#include <unistd.h>

#include "base/file.h"
#include "cli/commands.h"
#include "export/exports.h"

#define DEFAULT_TRACE "trace.perfetto"

struct collect {
	struct session_options session;
	struct invocation *invocation;
	struct trace_targets targets;
	struct collect_config config;
	const char *trace;
	char *recording;
	int trace_fd;
};

static int open_trace(void *context, struct error *error)
{
	struct collect *collect = context;

	collect->trace_fd = strcmp(collect->trace, "-") == 0
				    ? dup(STDOUT_FILENO)
				    : read_open_output(collect->trace, collect->recording, error);
	return MIN(collect->trace_fd, 0);
}

static int export(void *context, const struct session *session, struct error *error)
{
	struct collect *collect = context;
	struct output output = { .fd = collect->trace_fd };
	struct reading reading;
	int result = reading_open(collect->invocation, collect->recording, &reading);

	(void)session;
	reading.output = &output;
	if (result == 0)
		perfetto_export(&reading, NULL);
	loss_totals_free(&reading.losses);
	reading_close(&reading);
	if (result == 0 && (result = output_finish(&output)) < 0)
		error_system(error, -result, "cannot write %s", collect->trace);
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
	SCOPED char *first = realpath(a, NULL), *second = realpath(b, NULL);

	return first && second && strcmp(first, second) == 0;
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
	if (arguments->last[OPTION_HOST] && arguments->last[COLLECT_OUTPUT])
		return error_set(error, EINVAL,
				 "cannot use -o with --host (there, run `weft dump --perfetto`)");
	if (arguments->last[OPTION_ROTATE] && !data)
		return error_set(error, EINVAL, "--rotate needs --data, with a name for the files");

	const int result = collect_config_read(&collect->config, arguments->operand, error);

	return result < 0 ? result
			  : session_plan_parse_all(&collect->session, &collect->targets, arguments,
						   error);
}

int command_collect(struct invocation *invocation)
{
	const struct arguments *arguments = &invocation->arguments;
	const bool sends = arguments->last[OPTION_HOST];
	const char *data = arguments->last[COLLECT_DATA] || !sends ? arguments->last[COLLECT_DATA]
								   : DEFAULT_RECORDING;
	struct collect collect = { { .sources.collector = &collect.config,
				     .listener = { sends ? NULL : open_trace, NULL, &collect },
				     .shows_status = isatty(STDERR_FILENO) },
				   invocation,
				   .trace_fd = -1 };
	struct error *error = &invocation->error;

	if (arguments->last[COLLECT_PRINT])
		return print_config(error);

	int result = parse(&collect, arguments, error);
	const int fd = result < 0 || data ? -1 : file_create_temporary();

	invocation->is_usage_error = result == -EINVAL;
	collect.session.destination.path = collect.recording =
		data ? string_copy(data) : string_format("/proc/self/fd/%d", fd);
	if (result == 0 && !data && fd < 0)
		result = error_system(
			error, -fd,
			"cannot make a temporary recording (set TMPDIR, or name one with --data)");
	if (result == 0)
		result = run_session(invocation, collect.session, sends ? NULL : export);
	file_close(collect.trace_fd);
	file_close(fd);
	free(collect.recording);
	collect_config_free(&collect.config);
	trace_targets_free(&collect.targets);
	return result;
}

/* `weft profile` */
#include <unistd.h>

#include "cli/commands.h"
#include "export/exports.h"
#include "session/launch.h"

static int write_flame_graph(struct invocation *invocation, const char *recording,
			     struct output *folded)
{
	struct reading reading;
	const int result = reading_open(invocation, recording, &reading);

	reading.output = folded;
	if (result == 0)
		flame_export(&reading, &(struct flame_options){ 0 });
	reading_close(&reading);
	return result;
}

static int open_flame_graph(const struct arguments *arguments, const char *recording,
			    struct error *error)
{
	static const enum option_id of_others[] = { OPTION_HOST, OPTION_ROTATE, OPTION_FLIGHT,
						    OPTION_COUNT };

	if (strcmp(recording, "-") == 0)
		return error_set(error, EINVAL, "cannot use -d - with --flame-graph");
	if (arguments_refuse(arguments, of_others, "with --flame-graph", error) < 0)
		return -EINVAL;
	return read_open_output(arguments->last[PERF_FLAME_GRAPH], recording, error);
}

int command_profile(struct invocation *invocation)
{
	const struct arguments *arguments = &invocation->arguments;
	const char *const *given = arguments->last;
	struct error *error = &invocation->error;
	struct trace_targets targets = { 0 };
	struct perf_specs specs = { 0 };
	struct output folded = { 0 };
	struct sampler_options sampler;
	struct session_options session = {
		.sources.sampler = &sampler,
		.destination.path = given[OPTION_DATA] ? given[OPTION_DATA] : DEFAULT_RECORDING,
		.shows_status = !*arguments->rest && isatty(STDERR_FILENO),
	};
	int result = session_plan_parse_all(&session, &targets, arguments, error);

	/* As in perf-prof, a rate with no target means the machine. */
	if (result == 0 && targets.is_machine && !given[TRACE_ALL] && !given[TRACE_CPU] &&
	    !given[PERF_FREQUENCY])
		result = error_set(error, EINVAL,
				   "give a program to run, -p PID, or -a for the whole machine");
	if (result == 0)
		result = profile_options_parse(&sampler, &specs, arguments, error);
	if (result == 0)
		result = launch_find_program(targets.program, error);
	if (result == 0 && given[PERF_FLAME_GRAPH])
		folded.fd = open_flame_graph(arguments, session.destination.path, error);
	result = folded.fd < 0 ? folded.fd : result;
	invocation->is_usage_error = result == -EINVAL;
	if (result == 0)
		result = run_session(invocation, session, NULL);
	if (result == 0 && given[PERF_FLAME_GRAPH])
		result = write_flame_graph(invocation, session.destination.path, &folded);
	result = read_close_output(&folded, given[PERF_FLAME_GRAPH], result, error);
	perf_specs_free(&specs);
	trace_targets_free(&targets);
	return result;
}

/* `weft profile` */
#include <unistd.h>

#include "cli/commands.h"

int command_profile(struct invocation *invocation)
{
	const struct arguments *arguments = &invocation->arguments;
	const char *const *given = arguments->last;
	struct error *error = &invocation->error;
	struct trace_targets targets = { 0 };
	struct perf_specs specs = { 0 };
	struct sampler_options sampler;
	struct session_options session = {
		.sources.sampler = &sampler,
		.destination.path = given[OPTION_DATA] ? given[OPTION_DATA] : DEFAULT_RECORDING,
		.shows_status = !*arguments->rest && isatty(STDERR_FILENO),
	};
	int result = session_plan_parse_all(&session, &targets, arguments, error);

	if (result == 0 && targets.is_machine && !given[TRACE_ALL] && !given[TRACE_CPU])
		result = error_set(error, EINVAL,
				   "give a program to run, -p PID, or -a for the whole machine");
	if (result == 0)
		result = profile_options_parse(&sampler, &specs, arguments, error);
	invocation->is_usage_error = result == -EINVAL;
	if (result == 0)
		result = run_session(invocation, session, NULL);
	perf_specs_free(&specs);
	trace_targets_free(&targets);
	return result;
}

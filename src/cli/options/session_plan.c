#include "cli/options/session_plan.h"

#include <errno.h>
#include <limits.h>

#include "base/duration.h"

enum {
	DEFAULT_SAVES = 10,
	DEFAULT_KEPT_FILES = 2,
	MOST_KEPT_FILES = 1000
};

static const char *find_conflict(const struct session_options *session, const char *const *given)
{
	const bool flies = given[OPTION_FLIGHT], rotates = given[OPTION_ROTATE];

	if ((given[OPTION_DURATION] || given[COLLECT_DURATION]) && !session->duration_ns)
		return "cannot use a --duration of 0: leave it out to run until the end";
	if (!flies && (given[OPTION_SAVE_ON] || given[OPTION_MAX_SAVES]))
		return "--save-on and --max-saves need --flight, as in --flight 2s";
	if (!rotates && given[OPTION_KEEP])
		return "--keep needs --rotate, as in --rotate 100M";
	if (flies && rotates)
		return "give --flight or --rotate, not both";
	if (flies && !session->destination.flight.window_ns)
		return "--flight needs a time above 0";
	if (rotates && !session->destination.rotate_bytes)
		return "--rotate needs a size above 0";
	if (!given[OPTION_HOST] && (given[OPTION_PORT] || given[OPTION_TOKEN_FILE]))
		return "--port and --token-file need --host";
	return given[OPTION_HOST] && rotates ? "give --host or --rotate, not both" : NULL;
}

int session_plan_parse(struct session_options *session, const struct arguments *arguments,
		       struct error *error)
{
	struct destination_options *destination = &session->destination;
	uint64_t keep = DEFAULT_KEPT_FILES;
	int result;

	destination->command_line = arguments->all;
	destination->flight.most_saves = DEFAULT_SAVES;
	if ((result = arguments_duration(arguments,
					 arguments->last[COLLECT_DURATION] ? COLLECT_DURATION
									   : OPTION_DURATION,
					 NS_PER_S, &session->duration_ns, error)) < 0 ||
	    (result = arguments_duration(arguments, OPTION_FLIGHT, NS_PER_S,
					 &destination->flight.window_ns, error)) < 0 ||
	    (result = arguments_number(arguments, OPTION_MAX_SAVES, 1, INT_MAX,
				       &destination->flight.most_saves, error)) < 0 ||
	    (result = arguments_size(arguments, OPTION_ROTATE, &destination->rotate_bytes, error)) <
		    0 ||
	    (result = arguments_number(arguments, OPTION_KEEP, 1, MOST_KEPT_FILES, &keep, error)) <
		    0)
		return result;
	destination->kept_files = (uint32_t)keep;

	const char *conflict = find_conflict(session, arguments->last);

	return conflict ? error_set(error, EINVAL, "%s", conflict) : 0;
}

int session_plan_parse_all(struct session_options *session, struct trace_targets *targets,
			   const struct arguments *arguments, struct error *error)
{
	const char *const *given = arguments->last;
	const int result = trace_targets_parse(targets, arguments, true, error);

	session->targets = targets;
	/* As in perf stat and perf record, a command then only sets the length of the run. */
	targets->is_machine |=
		given[TRACE_CPU] && !given[TRACE_PID] && !given[TRACE_TID] && !targets->cgroup;
	return result < 0 ? result : session_plan_parse(session, arguments, error);
}

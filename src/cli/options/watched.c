#include "cli/options/watched.h"

#include <inttypes.h>

#include "base/duration.h"
#include "cli/options/trace_plan.h"
#include "session/properties.h"

int watched_parse(struct watch_options *options, struct trace_targets *targets,
		  const struct arguments *arguments, struct error *error)
{
	const char *const *given = arguments->last;
	const enum option_id duration = given[COLLECT_DURATION] ? COLLECT_DURATION : PERF_DURATION;
	int result = trace_targets_parse(targets, arguments, true, error);

	options->program = *arguments->rest ? arguments->rest : NULL;
	options->targets = targets;
	/* As in perf stat and perf record, a command then only sets the length of the run. */
	targets->is_machine |= given[TRACE_CPU] && !given[TRACE_PID] && !given[TRACE_TID];
	if (result == 0)
		result = arguments_duration(arguments, duration, NS_PER_S, &options->duration_ns,
					    error);
	if (result == 0 && given[duration] && !options->duration_ns)
		return error_set(error, EINVAL,
				 "cannot use a --duration of 0: leave it out to run until the end");
	return result;
}

int watched_begin_recording(struct watch_options *options, const char *path,
			    const struct arguments *arguments, struct error *error)
{
	const int result = pipeline_create_file(path, &options->pipeline, error);

	if (result == 0)
		properties_write_machine(options->pipeline, arguments->all);
	return result;
}

int watched_end_recording(const struct watch_options *options, int result, struct error *error)
{
	if (result < 0 || !options->pipeline) {
		pipeline_discard(options->pipeline);
		return result;
	}
	pipeline_property(options->pipeline, "end_ns", "%" PRIu64, clock_now_ns());
	loss_totals_warn(pipeline_losses(options->pipeline));
	return pipeline_finish(options->pipeline, error);
}

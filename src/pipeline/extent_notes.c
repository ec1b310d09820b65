#include "pipeline/extent_notes.h"

#include <inttypes.h>

/* Takes the value. */
static void write_numbered(struct pipeline *pipeline, const char *prefix, uint64_t number,
			   char *value)
{
	SCOPED char *key = string_format("%s%" PRIu64, prefix, number);

	pipeline_property(pipeline, key, "%s", value);
	free(value);
}

void extent_write_host(struct pipeline *pipeline, size_t index, const struct host *host)
{
	write_numbered(pipeline, HOST_PREFIX, index,
		       string_format("%" PRIu32 " %" PRIu32 " %" PRIu32 " %" PRIu32 " %" PRId64
				     " %" PRIu64 " %s %s",
				     host->first_function, host->first_schema, host->first_window,
				     host->first_cpu, host->offset_ns, host->uncertainty_ns,
				     host->alignment, host->name));
	if (host->lacks_calls)
		write_numbered(pipeline, NO_CALLS_PREFIX, index, string_copy("true"));
}

void extent_write_window(struct pipeline *pipeline, size_t index, const struct kept_span *window)
{
	write_numbered(pipeline, WINDOW_PREFIX, index,
		       string_format("%" PRIu64 " %" PRIu64 " %s", window->from_ns, window->to_ns,
				     window->reason));
}

void extent_write_dropped(struct pipeline *pipeline, uint32_t function, uint64_t time_ns)
{
	write_numbered(pipeline, DROPPED_PREFIX, function, string_format("%" PRIu64, time_ns));
}

void extent_write_suspend(struct pipeline *pipeline, struct clock_step suspend)
{
	write_numbered(pipeline, SUSPEND_PREFIX, suspend.time_ns,
		       string_format("%" PRIu64, suspend.gained_ns));
}

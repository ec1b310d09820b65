#include "pipeline/extent_notes.h"

#include <inttypes.h>
#include <stdio.h>

enum {
	KEY_BYTES = 32
};

static const char *key_of(char key[KEY_BYTES], const char *prefix, size_t index)
{
	snprintf(key, KEY_BYTES, "%s%zu", prefix, index);
	return key;
}

void extent_write_host(struct pipeline *pipeline, size_t index, const struct host *host)
{
	pipeline_property(
		pipeline, key_of((char[KEY_BYTES]){ 0 }, HOST_PREFIX, index),
		"%" PRIu32 " %" PRIu32 " %" PRIu32 " %" PRIu32 " %" PRId64 " %" PRIu64 " %s %s",
		host->first_function, host->first_schema, host->first_window, host->first_cpu,
		host->offset_ns, host->uncertainty_ns, host->alignment, host->name);
	if (host->lacks_calls)
		pipeline_property(pipeline, key_of((char[KEY_BYTES]){ 0 }, NO_CALLS_PREFIX, index),
				  "true");
}

void extent_write_window(struct pipeline *pipeline, size_t index, const struct kept_span *window)
{
	pipeline_property(pipeline, key_of((char[KEY_BYTES]){ 0 }, WINDOW_PREFIX, index),
			  "%" PRIu64 " %" PRIu64 " %s", window->from_ns, window->to_ns,
			  window->reason);
}

void extent_write_dropped(struct pipeline *pipeline, uint32_t function, uint64_t time_ns)
{
	pipeline_property(pipeline, key_of((char[KEY_BYTES]){ 0 }, DROPPED_PREFIX, function),
			  "%" PRIu64, time_ns);
}

void extent_write_suspend(struct pipeline *pipeline, struct clock_step suspend)
{
	char *key = string_format(SUSPEND_PREFIX "%" PRIu64, suspend.time_ns);

	pipeline_property(pipeline, key, "%" PRIu64, suspend.gained_ns);
	free(key);
}

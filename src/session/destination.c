#include "session/destination.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>

#include "base/duration.h"
#include "pipeline/extent_notes.h"
#include "session/properties.h"
#include "session/signals.h"

/* How much a killed recorder can lose. */
#define FLUSH_NS (200 * NS_PER_MS)

static void describe(const struct destination *destination)
{
	const struct destination_options *options = destination->options;
	struct pipeline *pipeline = destination->pipeline;

	if (options->command_line)
		properties_write_machine(pipeline, options->command_line);
	for (const struct property *at = options->properties; at && at->key; at++)
		if (at->value && at->value[0])
			pipeline_property(pipeline, at->key, "%s", at->value);
	if (options->clock_name) {
		pipeline_property(pipeline, "clock.shown", "%s", options->clock_name);
		properties_write_offset(pipeline, "clock.shown_offset_ns", options->shown_clock);
	}
}

int destination_open(struct destination *destination, const struct destination_options *options,
		     struct error *error)
{
	*destination = (struct destination){ options, options->live,
					     .suspends = clock_watch_start(CLOCK_BOOTTIME) };

	const int result =
		options->path ? pipeline_create_file(options->path, &destination->pipeline, error)
			      : 0;

	if (result < 0)
		return result;
	if (!destination->pipeline)
		destination->pipeline = pipeline_create_live(NULL, NULL);
	if (options->flight.window_ns)
		destination->flight = flight_create(&options->flight, destination->pipeline);
	if (options->rotate_bytes && !store_writer_can_rotate(pipeline_file(destination->pipeline)))
		return error_set(error, EINVAL,
				 "--rotate needs an ordinary file, and %s is not one",
				 options->path);
	if (options->rotate_bytes)
		store_writer_repeat_names(pipeline_file(destination->pipeline), true);
	describe(destination);
	destination->file_from_ns = clock_now_ns();
	return 0;
}

uint64_t destination_bytes(const struct destination *destination)
{
	return destination->options->path ? store_writer_bytes(pipeline_file(destination->pipeline))
					  : 0;
}

uint64_t destination_flush_ns(const struct destination *destination)
{
	return destination->flight ? MIN(FLUSH_NS, flight_flush_ns(destination->flight)) : FLUSH_NS;
}

/* Each file starts with all the names, so a small size must not be spent on those alone. */
bool destination_is_full(const struct destination *destination)
{
	const uint64_t limit_bytes = destination->options->rotate_bytes;

	return limit_bytes &&
	       destination_bytes(destination) >= MAX(limit_bytes, 2 * destination->file_base_bytes);
}

static void write_end(struct destination *destination, uint64_t now_ns, bool is_one_of_many)
{
	if (destination->options->rotate_bytes)
		store_writer_repeat_names(pipeline_file(destination->pipeline), false);
	pipeline_property(destination->pipeline, "end_ns", "%" PRIu64, now_ns);
	if (is_one_of_many)
		extent_write_window(destination->pipeline, 0,
				    &(struct kept_span){ destination->file_from_ns, now_ns,
							 "one file of --rotate" });
}

static void rotate(struct destination *destination, uint64_t now_ns)
{
	struct store_writer *file = pipeline_file(destination->pipeline);

	write_end(destination, now_ns, true);
	store_writer_rotate(file, destination->options->kept_files);
	store_writer_repeat_names(file, true);
	destination->file_from_ns = now_ns;
	destination->file_base_bytes = store_writer_bytes(file);
}

static void heed_signal(struct destination *destination)
{
	if (destination->flight && signals_take_triggers(UINT64_C(1) << (SIGUSR2 - 1)))
		flight_ask(destination->flight, "SIGUSR2", signals_trigger_ns());
}

bool destination_after_flush(struct destination *destination, uint64_t now_ns, bool is_idle)
{
	properties_note_suspend(destination->pipeline, &destination->suspends);
	heed_signal(destination);
	if (destination_is_full(destination))
		rotate(destination, now_ns);
	return !destination->flight || flight_after_flush(destination->flight, now_ns, is_idle);
}

void destination_note_end(struct destination *destination)
{
	const struct destination_options *options = destination->options;

	properties_note_suspend(destination->pipeline, &destination->suspends);
	write_end(destination, clock_now_ns(), destination->file_base_bytes);
	if (options->clock_name)
		properties_write_offset(destination->pipeline, "clock.shown_end_offset_ns",
					options->shown_clock);
}

void destination_settle(struct destination *destination)
{
	pipeline_flush(destination->pipeline);
	heed_signal(destination);
	if (destination->flight)
		flight_finish(destination->flight);
}

int destination_close(struct destination *destination, int result, struct error *error)
{
	const struct destination_options *options = destination->options;
	struct pipeline *pipeline = destination->pipeline;

	if (result == 0 && (destination->flight || options->rotate_bytes))
		pipeline_tell_counts(pipeline);
	flight_destroy(destination->flight);
	destination->pipeline = NULL;
	if (options->live)
		return result;
	if (result < 0) {
		pipeline_discard(pipeline);
		return result;
	}
	if (!options->hides_losses)
		loss_totals_warn(pipeline_losses(pipeline));
	if (options->follower.end)
		options->follower.end(options->follower.context, pipeline);
	return pipeline_finish(pipeline, error);
}

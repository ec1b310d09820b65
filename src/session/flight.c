#include "session/flight.h"

#include "base/duration.h"
#include "base/error.h"
#include "base/memory.h"
#include "event/clock.h"
#include "event/goroutine.h"
#include "event/request.h"
#include "pipeline/backlog.h"
#include "pipeline/extent_notes.h"
#include "pipeline/feed.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
	MOST_BYTES = 256 * 1024 * 1024,
	FLUSHES_PER_WINDOW = 8,
	GO_PANIC_STATUS = 2
};

#define SHORTEST_FLUSH_NS (10 * NS_PER_MS)
#define SELECTING_FLUSH_NS (50 * NS_PER_MS)
/* A save waits this long, for the sources to catch up with its reason. */
#define SETTLING_NS (30 * NS_PER_MS)
/* A reason is heard of this much later, at the most. */
#define LATENESS_NS NS_PER_S

struct flight {
	struct flight_options options;
	struct pipeline *pipeline;
	struct backlog *backlog;
	struct feed *feed; /* or NULL */
	struct buffer printed;
	char *reason; /* of the save that is due; or NULL */
	uint64_t reason_ns, saves, saved_until_ns;
	uint64_t window_end_ns; /* a little later, if some task's events were ahead */
};

void flight_ask(struct flight *flight, const char *reason, uint64_t time_ns)
{
	if (flight->reason || flight->saves >= flight->options.most_saves)
		return;
	flight->reason = string_copy(reason);
	flight->reason_ns = time_ns;
}

/* These are ways to ask a program to stop. */
static bool is_crash(uint64_t signal)
{
	return signal != SIGINT && signal != SIGTERM && signal != SIGHUP && signal != SIGPIPE;
}

/* Go turns a panic and a fatal error into an exit with this status. */
static bool is_panic(const struct flight *flight, const struct event *event)
{
	if (event->schema->class != EVENT_SYSCALL || event->values[0].number != GO_PANIC_STATUS ||
	    strcmp(schema_own_name(event->schema), "exit_group") != 0)
		return false;

	const struct catalog *catalog = pipeline_catalog(flight->pipeline);
	const struct task *own = map_get(&catalog->tasks_by_tid, event->tid);

	ARRAY_EACH(task, catalog->tasks)
		if (own && (*task)->pid == own->pid && task_is_goroutine((*task)->tid))
			return true;
	return false;
}

static void hear_event(void *context, const struct event *event)
{
	struct flight *flight = context;

	if (event->schema == &schema_task_exit)
		backlog_note_exit(flight->backlog, event->tid, event->time_ns);
	if (event->schema == &schema_killed && is_crash(event->values[0].number)) {
		const char *name = sigabbrev_np((int)event->values[0].number);
		char *reason = string_format("process %" PRIu32 " was killed by %s%s", event->tid,
					     name ? "SIG" : "a signal", name ? name : "");

		flight_ask(flight, reason, event->time_ns);
		free(reason);
	}
	if (is_panic(flight, event))
		flight_ask(flight, "a Go program exited with status 2, as after a panic",
			   event->time_ns);
	if (flight->feed && event->schema != &schema_saved)
		feed_hear_event(flight->feed, event);
}

static void hear_calls(void *context, const struct chunk_header *header,
		       const struct buffer *payload, const struct buffer *noise)
{
	const struct flight *flight = context;

	if (!backlog_is_writing(flight->backlog))
		feed_hear_calls(flight->feed, header, payload, noise);
}

static bool hold(void *context, const struct chunk_header *header, const struct buffer *chunk)
{
	return backlog_hold(((struct flight *)context)->backlog, header, chunk);
}

static bool take_hit(void *context, const struct hit *hit)
{
	struct flight *flight = context;
	const struct event *event = hit->event;

	if (!hit->selected || flight->reason || hit->time_ns <= flight->saved_until_ns)
		return true;

	struct event saved = { &schema_saved, hit->time_ns, 0, event->tid, EVENT_NO_CPU, 0,
			       { { 0 } } };
	const char *reason = hit->selected->selector->typed;

	saved.values[SAVED_REASON] = (struct value){ strlen(reason), reason };
	saved.values[SAVED_NAME] =
		(struct value){ strlen(event->schema->name), event->schema->name };
	saved.values[SAVED_START_NS].number = event->time_ns;
	saved.values[SAVED_DURATION_NS].number = event->duration_ns;
	if (event_is_request(event)) {
		saved.values[SAVED_START_NS].number = request_start_ns(event);
		saved.values[SAVED_DURATION_NS] = event->values[REQUEST_DURATION_NS];
	}
	pipeline_event(flight->pipeline, &saved);
	flight_ask(flight, reason, hit->time_ns);
	return true;
}

struct flight *flight_create(const struct flight_options *options, struct pipeline *pipeline)
{
	struct flight *flight = memory_zeroed(1, sizeof(*flight));

	*flight = (struct flight){ *options, pipeline,
				   .backlog = backlog_create(pipeline, MOST_BYTES) };
	store_writer_hold(pipeline_file(pipeline), hold, flight);
	pipeline_listen(pipeline, hear_event, NULL, flight);
	pipeline_property(pipeline, "flight_ns", "%" PRIu64, options->window_ns);
	if (!options->save_on)
		return flight;
	flight->feed = feed_create(&(struct feed_options){ .selection = options->save_on,
							   .out = &flight->printed,
							   .take = take_hit,
							   .context = flight });
	feed_overhear(flight->feed, pipeline);
	ARRAY_EACH(selector, options->save_on->list->items)
		if (selector_needs_frames(selector))
			pipeline_listen(pipeline, hear_event, hear_calls, flight);
	return flight;
}

uint64_t flight_flush_ns(const struct flight *flight)
{
	const uint64_t flush_ns =
		MAX(flight->options.window_ns / FLUSHES_PER_WINDOW, SHORTEST_FLUSH_NS);

	return flight->feed ? MIN(flush_ns, SELECTING_FLUSH_NS) : flush_ns;
}

static uint64_t before(uint64_t time_ns, uint64_t by_ns)
{
	return time_ns - MIN(time_ns, by_ns);
}

static void save(struct flight *flight, uint64_t now_ns)
{
	const uint64_t wanted_ns =
		MAX(before(flight->reason_ns, flight->options.window_ns), flight->saved_until_ns);

	pipeline_flush(flight->pipeline);

	struct kept_span window = backlog_save(flight->backlog, wanted_ns, now_ns);
	const bool is_short = window.from_ns > wanted_ns;

	window.from_ns = MAX(window.from_ns, flight->window_end_ns);
	window.reason = flight->reason;
	extent_write_window(flight->pipeline, flight->saves++, &window);
	pipeline_flush(flight->pipeline);
	notice("saved window %" PRIu64 " (%s)%s", flight->saves, flight->reason,
	       is_short ? "; it is shorter than asked, to stay within 256 MB" : "");
	flight->saved_until_ns = now_ns;
	flight->window_end_ns = window.to_ns;
	free(flight->reason);
	flight->reason = NULL;
}

bool flight_after_flush(struct flight *flight, uint64_t whole_until_ns, bool is_idle)
{
	if (flight->feed)
		feed_release(flight->feed, is_idle);
	flight->printed.size = 0;
	if (flight->reason && whole_until_ns >= flight->reason_ns + SETTLING_NS)
		save(flight, whole_until_ns);
	if (!flight->reason)
		backlog_forget(flight->backlog,
			       before(whole_until_ns, flight->options.window_ns + LATENESS_NS));
	return flight->saves < flight->options.most_saves;
}

void flight_finish(struct flight *flight)
{
	if (flight->feed)
		feed_release_all(flight->feed);
	if (flight->reason)
		save(flight, clock_now_ns());

	const bool is_filtered =
		flight->feed &&
		catalog_property(pipeline_catalog(flight->pipeline), "calls.filtered");

	if (!flight->saves)
		notice("nothing was saved: there was no crash, no SIGUSR2 and no match of "
		       "--save-on%s",
		       is_filtered ? ", which sees only what the filters keep" : "");
}

void flight_destroy(struct flight *flight)
{
	if (!flight)
		return;
	pipeline_flush(flight->pipeline);
	backlog_destroy(flight->backlog);
	store_writer_hold(pipeline_file(flight->pipeline), NULL, NULL);
	pipeline_listen(flight->pipeline, NULL, NULL, NULL);
	if (flight->feed)
		feed_destroy(flight->feed);
	buffer_free(&flight->printed);
	free(flight->reason);
	free(flight);
}

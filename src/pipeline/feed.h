/*
 * The events that selectors choose, in the order in which they were complete. They come from a
 * recording or from a pipeline that has no file, and the reader cannot tell which.
 */
#pragma once

#include "pipeline/pipeline.h"
#include "query/reading.h"
#include "select/binding.h"
#include "select/trace_targets.h"

struct hit {
	const struct event *event;
	const struct selected *selected; /* NULL for a loss, or an event that no selector names */
	uint64_t time_ns;
	uint64_t serial; /* the same for each selector that one event passes */
};

struct feed_options {
	struct selection *selection;
	const struct trace_targets *targets; /* to apply to a file */
	struct buffer *out;		     /* of printf */
	bool takes_rest; /* also events that no selector names, and syscalls that are not whole */
	/* Returns whether to go on. */
	bool (*take)(void *context, const struct hit *hit);
	void *context;
};

struct feed;

struct feed *feed_create(const struct feed_options *options);
const struct expression_world *feed_world(const struct feed *feed);
/* Shows it each hit before the reader takes it. */
typedef void hit_listener(void *context, const struct hit *hit);
void feed_tap(struct feed *feed, hit_listener *tap, void *context);
void feed_destroy(struct feed *feed);

/* Returns the time of the end. */
uint64_t feed_read(struct feed *feed, struct reading *reading);

/*
 * The sources write to this. The caller finishes it, once all is released. Events that all come
 * through one ring need not wait for a source that is further behind.
 */
struct pipeline *feed_listen(struct feed *feed, bool has_one_ring);
/* Or the caller has a pipeline, and passes on what that hears. */
void feed_overhear(struct feed *feed, struct pipeline *pipeline);
void feed_hear_event(void *context, const struct event *event);
void feed_hear_calls(void *context, const struct chunk_header *header, const struct buffer *payload,
		     const struct buffer *noise);
/* Gives no event that ended after this time, until it is told another. */
void feed_hold(struct feed *feed, uint64_t until_ns);
/* Call it after each round of reading. Returns the time up to which events were given; or 0 for a
 * reader that has had enough. */
uint64_t feed_release(struct feed *feed, bool is_idle);
uint64_t feed_release_all(struct feed *feed);

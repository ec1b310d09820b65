/*
 * The events of requests: those that a traced server answered, and those that a traced program made
 * of an upstream. Requests overlap, so each is an instant at its end, on the thread that ended it.
 */
#pragma once

#include "event/event.h"

#define REQUEST_PREFIX "request:"
#define UPSTREAM_PREFIX "upstream:"

enum {
	REQUEST_DURATION_NS,
	REQUEST_QUEUE_NS, /* in the kernel, before a server read it or a client read its reply */
	REQUEST_PEER,
	REQUEST_BYTES,
	REQUEST_REPLY_BYTES,
	REQUEST_ENDING, /* one of request_endings */
	REQUEST_IS_UNSURE,
	REQUEST_CONNECTION, /* the same at both ends; or 0 */
	REQUEST_FIRST_TID,  /* that read it, or that sent it upstream */
	REQUEST_WHOLE_NS,   /* from its start to its last transfer */
	REQUEST_REPLY_NS,   /* and to the first of its reply; 0 if there was none */
	REQUEST_LATE_NS,    /* how long before the event it ended, since events stay in order */
	REQUEST_FIELD_COUNT
};

/* Each name has a copy of one of these, with its prefix. */
extern const struct schema schema_request, schema_upstream;
/* Answered, closed before the whole reply, and unfinished. */
extern const char *const request_endings[3];

static inline bool event_is_request(const struct event *event)
{
	return event_is(event, &schema_request) || event_is(event, &schema_upstream);
}

static inline uint64_t request_end_ns(const struct event *event)
{
	const uint64_t late_ns = event->values[REQUEST_LATE_NS].number;

	return event->time_ns - (late_ns < event->time_ns ? late_ns : 0);
}

static inline uint64_t request_start_ns(const struct event *event)
{
	const uint64_t end_ns = request_end_ns(event),
		       ns = event->values[REQUEST_DURATION_NS].number;

	return end_ns - (ns < end_ns ? ns : 0);
}

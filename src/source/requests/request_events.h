/* Writes each request as an event, with a schema for each name. */
#pragma once

#include "decode/protocols/conversation.h"
#include "pipeline/sink.h"

/* Set the first two, and leave the rest zero. */
struct request_events {
	const struct event_sink *sink;
	int64_t clock_offset_ns;
	struct map schemas;   /* by the hash of the name */
	struct map latest_ns; /* of each task's events */
	uint64_t served;      /* so far */
};

/* What all the requests of a connection share. */
struct connection_facts {
	struct value peer;
	uint32_t id;
	bool is_served;
};

void request_events_write(struct request_events *events, const struct connection_facts *connection,
			  const struct exchange *exchange);
void request_events_free(struct request_events *events);

/* One event of an events chunk, in both directions. Times count from the event before. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "event/catalog.h"

void event_encode(struct buffer *out, const struct event *event, uint32_t schema_id,
		  uint64_t previous_ns);

/* `event->time_ns` holds the previous time. Text values point into the chunk. */
bool event_decode(struct cursor *chunk, const struct catalog *catalog, struct event *event);

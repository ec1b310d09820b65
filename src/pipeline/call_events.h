/* Makes the events func:, func_entry:, func_exit: and span: from frames, for the selectors that
 * name them. */
#pragma once

#include "event/step.h"
#include "select/selector.h"

/* An event counts from when it is complete, which for a call is its end. */
typedef void moment_listener(void *context, const struct event *event, uint64_t time_ns);

struct call_events;

/* The catalog may grow. */
struct call_events *call_events_create(const struct selector_list *selectors,
				       const struct catalog *catalog, moment_listener *listener,
				       void *context);
/* Takes some steps of a batch. Each task's come in order. */
void call_events_take(struct call_events *events, uint32_t tid, const struct batch *batch,
		      const struct step *first, const struct step *end);
void call_events_destroy(struct call_events *events);

/* "func:NAME" or "span:NAME", for the caller to free. */
char *call_event_name(const struct catalog *catalog, const struct function *function);

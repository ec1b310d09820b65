/* Visits the events of some classes, in time order and without the calls. */
#pragma once

#include "query/reading.h"

typedef void event_visitor(void *context, const struct task *task, const struct event *event);

/* `classes` has a bit for each. The reading's time range applies, and its losses stay as they are.
 */
void event_walk(struct reading *reading, uint32_t classes, event_visitor *visit, void *context);

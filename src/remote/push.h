/* push=: sends selected events to those who pull them. No puller can make it wait. */
#pragma once

#include "base/error.h"
#include "event/catalog.h"

struct push;

/* Close it even if this fails. */
int push_open(const char *target, struct push **push, struct error *error);
/* Events must come in the order in which they ended. */
void push_event(struct push *push, const struct catalog *catalog, const struct event *event);
/* All events that ended by this time have been given. */
void push_mark(struct push *push, uint64_t time_ns);
/* Ends the streams, for as long as that makes progress. */
int push_finish(struct push *push, struct error *error);
void push_close(struct push *push);

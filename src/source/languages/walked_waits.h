/* What the walks of a language's frames add to the task source's events. There may be no walks. */
#pragma once

#include "pipeline/sink.h"
#include "source/stacks.h"

/* Gives a wait its stack, which lasts until the next walk is taken, and writes its causes. */
void walked_waits_add(struct stacks *stacks, const struct event_sink *sink, struct event *wait);
/* Writes the stack that has sent something to another server at that time. */
void walked_waits_tell_send(struct walks *walks, const struct event_sink *sink, uint32_t tid,
			    uint64_t time_ns);

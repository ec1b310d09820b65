/*
 * Passes the events of the kernel's sources through the filters on calls, and then to the pipeline.
 */
#pragma once

#include "pipeline/pipeline.h"
#include "select/event_gate.h"
#include "select/trace_gate.h"

struct event_sink {
	struct pipeline *pipeline;
	struct event_gate gate;	       /* with no rules, it is open */
	struct trace_gate *trace_gate; /* of `weft trace`; or NULL */
	uint32_t hidden_classes;
	bool hides_preemption;
	/* Has the calls read up to a time, so that the gate knows about it. May be NULL. */
	void (*catch_up)(void *context, uint64_t time_ns);
	void *context;
};

bool event_sink_admits(const struct event_sink *sink, uint32_t tid, uint64_t time_ns,
		       uint64_t duration_ns);
/* For events that no filter of calls hides, but that are not taken while tracing is off. */
bool event_sink_is_on(const struct event_sink *sink, uint64_t time_ns);
/* It may shorten the event's stack. */
void event_sink_put(const struct event_sink *sink, struct event *event);

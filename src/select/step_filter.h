/* Filters the steps of a timeline, and keeps what remains correctly nested. */
#pragma once

#include "event/catalog.h"
#include "event/step.h"
#include "select/switches.h"

#define NO_EVENT_PASSES UINT64_MAX
#define NO_SPAN_PASSES (UINT64_MAX - 1)

/* All zeroes lets every step through. */
struct step_rules {
	uint32_t hidden_classes; /* of events, with a bit for each */
	bool hide_preemption, hide_calls, keeps_values;
	bool shows_all_of_kernel; /* also its functions outside any of the program's */
	uint32_t depth; /* levels of frames to keep, counted anew inside each RULE_FILTER */
	uint32_t smallest_bytes;       /* of a function */
	uint64_t shortest_ns;	       /* of a frame or span */
	uint64_t from_ns, to_ns;       /* frames and spans that cross these are clipped */
	const struct marks *functions; /* by function; or NULL */
	uint32_t given;		       /* the rules that the user gave, whether or not they match */
	const struct catalog *catalog; /* if the filters are for the stacks of samples; or NULL */
	struct trace_switches *switches; /* or NULL */
	bool adds_switches;		 /* as their triggers are met */
};

struct step_filter;

bool step_rules_need_filter(const struct step_rules *rules);
/* Returns NULL if the rules need no filter. */
struct step_filter *step_filter_create(const struct step_rules *rules);
/* Takes batches from `source` until some steps pass. Returns false at the end. */
bool step_filter_next(struct step_filter *filter, bool (*source)(void *, struct batch *),
		      void *context, struct batch *batch);
/* Or gives it one step of a frame. Returns the steps that now pass. */
struct batch step_filter_put(struct step_filter *filter, struct step step,
			     const struct marks *marks, struct cursor values);
/* Or an event with no duration. Returns whether it passes, after the steps in `batch`. */
bool step_filter_put_instant(struct step_filter *filter, uint64_t time_ns, struct batch *batch);
/* How long a span must last to pass in the innermost frame, or outside all; or NO_EVENT_PASSES. */
uint64_t step_filter_event_floor(const struct step_filter *filter);
uint64_t step_rules_event_floor(const struct step_rules *rules);
void step_filter_destroy(struct step_filter *filter);

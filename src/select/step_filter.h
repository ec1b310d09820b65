/* Cuts a timeline down, and keeps it nested. */
#pragma once

#include "event/step.h"
#include "select/function_rules.h"

/* All zeroes lets everything through. */
struct step_rules {
	bool hide_events, hide_sched, hide_calls;
	uint32_t depth;	      /* levels of frames to keep, counted anew inside each RULE_FILTER */
	uint64_t shortest_ns; /* of a frame or span */
	uint64_t from_ns, to_ns;  /* frames and spans that cross these are clipped */
	const uint8_t *functions; /* enum function_rule by function; or NULL */
	uint8_t given;		  /* the rules that the user gave, whether or not they match */
};

struct step_filter;

/* Returns NULL if the rules need no filter. */
struct step_filter *step_filter_create(const struct step_rules *rules);

/* Takes batches from `source` until some steps pass. Returns false at the end. */
bool step_filter_next(struct step_filter *filter, bool (*source)(void *, struct batch *),
		      void *context, struct batch *batch);
/* Or gives it one step of a frame, with its function's rules. Returns the steps that now pass. */
struct batch step_filter_put(struct step_filter *filter, struct step step, uint8_t marks);
void step_filter_destroy(struct step_filter *filter);

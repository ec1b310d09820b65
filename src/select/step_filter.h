/* Cuts a timeline down, and keeps it nested. */
#pragma once

#include "event/catalog.h"
#include "event/step.h"

/* What the user's patterns say about a function. */
enum function_rule {
	RULE_FILTER = 1,  /* -F: show it and what it calls */
	RULE_NOTRACE = 2, /* -N: show neither */
	RULE_HIDE = 4,	  /* -H: show only what it calls */
	RULE_CALLER = 8,  /* -C: show it and its callers */
};

/* All zeroes lets everything through. */
struct step_rules {
	bool hide_events, hide_sched, hide_calls, hide_imports;
	uint32_t depth;	      /* levels of frames to keep, counted anew inside each RULE_FILTER */
	uint64_t shortest_ns; /* of a frame or span */
	uint64_t from_ns, to_ns;  /* frames and spans that cross these are clipped */
	const uint8_t *functions; /* enum function_rule by function; or NULL */
	uint8_t given;		  /* the rules that the user gave, whether or not they match */
};

struct step_filter;

/* Returns NULL if the rules need no filter. */
struct step_filter *step_filter_create(const struct step_rules *rules,
				       const struct catalog *catalog);

/* Takes batches from `source` until some steps pass. Returns false at the end. */
bool step_filter_next(struct step_filter *filter, bool (*source)(void *, struct batch *),
		      void *context, struct batch *batch);
void step_filter_destroy(struct step_filter *filter);

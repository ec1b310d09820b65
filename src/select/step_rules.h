/* What the filters ask of a timeline, or of the stacks of samples. */
#pragma once

#include "event/catalog.h"
#include "event/step.h"
#include "select/conditions.h"
#include "select/switches.h"

/* All zeroes lets every step through. */
struct step_rules {
	uint32_t hidden_classes; /* of events, with a bit for each */
	bool hide_preemption, hide_calls, keeps_values;
	bool hides_values;	  /* which are kept only for the conditions */
	bool keeps_starts;	  /* a frame that a chunk begins inside has its true start */
	bool shows_all_of_kernel; /* also its functions outside any of the program's */
	uint32_t depth; /* levels of frames to keep, counted anew inside each RULE_FILTER */
	uint32_t smallest_bytes;       /* of a function */
	uint64_t shortest_ns;	       /* of a frame or span */
	uint64_t from_ns, to_ns;       /* frames and spans that cross these are clipped */
	const struct marks *functions; /* by function; or NULL */
	uint32_t given;		       /* the rules that the user gave, whether or not they match */
	const struct catalog *catalog; /* if the filters are for the stacks of samples; or NULL */
	bool joins_samples; /* they lie among calls, so the filters of those come first */
	struct trace_switches *switches; /* or NULL */
	bool adds_switches;		 /* as their triggers are met */
	struct conditions *conditions;	 /* or NULL */
};

static inline void step_rules_free(struct step_rules *rules)
{
	trace_switches_destroy(rules->switches);
	free(rules->conditions);
}

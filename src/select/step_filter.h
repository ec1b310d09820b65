/* Filters the steps of a timeline, and keeps what remains correctly nested. */
#pragma once

#include "select/step_rules.h"

#define NO_EVENT_PASSES UINT64_MAX
#define NO_SPAN_PASSES (UINT64_MAX - 1)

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
/*
 * From now on it follows other rules. The open frames stay shown or hidden, and `marks_of` gives
 * what the new rules ask of their functions.
 */
void step_filter_change(struct step_filter *filter, const struct step_rules *rules,
			const struct marks *(*marks_of)(void *context, uint32_t function),
			void *context);
/* A filter that lets everything through, for frames that are open and have been passed on. */
struct step_filter *step_filter_resume(const struct step *openings, size_t count);
/* Gives it an event with no duration. Returns whether it passes, after the steps in `batch`. */
bool step_filter_put_instant(struct step_filter *filter, uint64_t time_ns, struct batch *batch);
/* How long a span must last to pass in the innermost frame, or outside all; or NO_EVENT_PASSES. */
uint64_t step_filter_event_floor(const struct step_filter *filter);
uint64_t step_rules_event_floor(const struct step_rules *rules);
void step_filter_destroy(struct step_filter *filter);

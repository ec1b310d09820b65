/* A task's timeline as views see it: steps in time order, in which every frame and span nests. */
#pragma once

#include <stddef.h>

#include "base/cursor.h"
#include "event/event.h"

enum {
	STEP_DEPTH_LIMIT = 65535
};

enum step_kind {
	/* A frame opens. Only the first two are calls. */
	STEP_ENTER,
	STEP_UNSEEN, /* it was called while a trigger had switched tracing off */

	STEP_RESUME,  /* its stack runs again, or it was open before a gap in the timeline */
	STEP_INHERIT, /* it came from the parent, by fork */
	STEP_FOUND,   /* it was open when weft attached */
	/* A frame closes. */
	STEP_RETURN,
	STEP_LEAVE, /* with no return: by an exception, a jump, an exec or a switch of stacks */
	STEP_STILL_OPEN, /* the timeline ends */
	/* Events. */
	STEP_BEGIN,
	STEP_END,
	STEP_INSTANT,
};

struct step {
	uint64_t time_ns;
	uint64_t start_ns; /* when the frame or span opened */
	uint32_t function; /* for an event, its schema */
	uint16_t depth;	   /* frames and spans around this one; saturates */
	uint8_t kind;	   /* an enum step_kind */
};

/* Either steps of frames, or one step of an event. It is valid until the next batch is taken. */
struct batch {
	const struct step *steps;
	size_t count;
	const struct event *event;
	/* If any step has values (see call_value.h): where in `values` those of each step end. */
	const uint32_t *value_ends;
	const uint8_t *values;
	/* If a track may have moved some steps to the end of a span: the time that each was stored
	 * with. */
	const uint64_t *unmoved_ns;
};

static inline struct cursor batch_values(const struct batch *batch, const struct step *step)
{
	const size_t index = (size_t)(step - batch->steps);

	if (!batch->value_ends)
		return (struct cursor){ 0 };

	const uint32_t start = index ? batch->value_ends[index - 1] : 0;

	return cursor_over(batch->values + start, batch->value_ends[index] - start);
}

static inline bool step_opens_frame(const struct step *step)
{
	return step->kind <= STEP_FOUND;
}

static inline bool step_closes_frame(const struct step *step)
{
	return step->kind >= STEP_RETURN && step->kind <= STEP_STILL_OPEN;
}

/* A frame or a span. */
static inline bool step_opens(const struct step *step)
{
	return step_opens_frame(step) || step->kind == STEP_BEGIN;
}

/* Whether it begins a call. */
static inline bool step_is_call(const struct step *step)
{
	return step->kind <= STEP_UNSEEN || step->kind == STEP_BEGIN;
}

/*
 * Follows the frames that a task did not call itself, which are its outermost. As in uftrace's
 * reports, one that came by fork counts as a call of the child's too, if it returns there.
 */
struct carried_frames {
	size_t count;
	bool are_inherited;
};

/* Takes a step that opens, and returns whether it is a call. */
static inline bool carried_frames_open(struct carried_frames *carried, const struct step *step)
{
	if (UNLIKELY(step->kind == STEP_INHERIT || step->kind == STEP_FOUND))
		*carried = (struct carried_frames){ step->depth + 1U, step->kind == STEP_INHERIT };
	return step_is_call(step);
}

enum closed_frame {
	CLOSED_OWN,
	CLOSED_LATE_CALL, /* it was carried, and counts as a call now */
	CLOSED_NO_CALL
};

static inline enum closed_frame carried_frames_close(struct carried_frames *carried,
						     const struct step *step)
{
	if (LIKELY(step->depth >= carried->count))
		return CLOSED_OWN;
	carried->count = step->depth;
	return carried->are_inherited && step->kind == STEP_RETURN ? CLOSED_LATE_CALL
								   : CLOSED_NO_CALL;
}

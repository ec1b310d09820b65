/* Opens and closes the frames of a nester, and writes the step for each. */
#pragma once

#include "source/calls/read/nest_state.h"

static inline struct callee *nest_callee(const struct nester *nester, const struct frame *frame)
{
	return &nester->shared->library->callees.items[frame->callee];
}

void nest_push(struct nester *nester, struct frame frame, enum step_kind kind);
void nest_pop(struct nester *nester, enum step_kind kind);
/* Closes the innermost frame until nest_resume_carried(). */
void nest_carry(struct nester *nester);
/* A span outlives the function that began it. */
void nest_pop_returned(struct nester *nester);
uint64_t nest_slot_for_span(const struct nester *nester);
void nest_resume_carried(struct nester *nester);
/* Closes all but `kept` frames, and parks them. */
void nest_leave_above(struct nester *nester, size_t kept, bool is_switch);
/* Takes the frames. */
void nest_switch_to(struct nester *nester, struct frames *frames, enum step_kind kind);
/* How many frames can enclose one at `slot`: those above it, on its own stack. */
size_t nest_count_enclosing(const struct nester *nester, uint64_t slot);
void nest_leave_for(struct nester *nester, uint64_t slot, size_t enclosing);
/* Makes the stack hold just the frames that enclose a new one at the slot. */
void nest_settle(struct nester *nester, uint64_t slot);
/* The innermost frame of a function, or NULL. */
struct frame *nest_holder(const struct nester *nester);

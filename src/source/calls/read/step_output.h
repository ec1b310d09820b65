/* Where a nester's steps and events go: through the filters, with their values, into the store. */
#pragma once

#include "source/calls/read/nest_state.h"

/* Call this before the stack changes. */
void step_output_put_step(struct nester *nester, enum step_kind kind, const struct frame *frame);
/* These two put an event at the nester's present time, and return whether the filters show it. */
bool step_output_put_instant(struct nester *nester, const struct event *event);
bool step_output_put_event(struct nester *nester, const struct schema *schema,
			   const uint64_t *numbers);
/* Tells the new value of a watched variable, as soon as the filters show anything. */
void step_output_put_variable(struct nester *nester, size_t number, uint64_t word);
/* Call it after the rules have changed, with the time from which they hold. */
void step_output_change_filter(struct nester *nester, uint64_t time_ns);
/* Takes the readings of the innermost frame, or of those that return through a slot. */
void step_output_put_readings(struct nester *nester, uint64_t slot, bool is_exit);
void step_output_put_loss(const struct nester *nester, uint64_t count, uint64_t from_ns,
			  uint64_t until_ns, const char *what, const char *reason);
/* Tells the losses that are counted up before they are written. */
void step_output_put_counted_losses(struct nester *nester);

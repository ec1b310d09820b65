/*
 * Nests the calls of a language. They are frames with the slot of the evaluator that runs them, and
 * are matched by the language's own depth. An exception closes them where it is caught, or where it
 * leaves that evaluator.
 */
#pragma once

#include "source/calls/read/nest_state.h"

/* Takes RT_NOTE_CALL with its callee, and the other notes of a language. */
void language_frames_take(struct nester *nester, uint32_t note, uint64_t value);
/* Call it for each return of the machine's, which may be the evaluator's. */
void language_frames_leave_within(struct nester *nester, uint64_t slot);
/* Tells the processes of the functions that the budget has dropped. */
void language_frames_silence_dropped(const struct nest_context *shared);

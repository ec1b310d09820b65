/*
 * Turns one thread's cells into nested calls.
 *
 * The runtime keeps no stack, so frames are matched by their slot: the address of their return
 * address. A frame that an exception, a jump or a switch of stacks leaves behind is closed and
 * parked. If a later cell returns from a parked frame, that stack was only suspended, and it
 * resumes, on whichever thread that happens.
 *
 * A call at the slot of the innermost frame is a tail call if that frame's function can make one.
 */
#pragma once

#include "source/calls/read/nest_state.h"

/* An exit that is left out costs about this much less than one that is written. */
enum {
	NESTER_SKIPS_PER_HOOK = 3
};

void nester_init(struct nester *nester, struct nest_context *shared, struct family *family,
		 uint32_t tid, uint32_t fork_token);

/* Opens a frame that was there before the recording. Give the outermost first. */
void nester_add_found(struct nester *nester, uint32_t callee, uint64_t slot, uint64_t time_ns);

/* Takes cells until one is not written yet or is later than `until_ns`. Returns how many. */
size_t nester_take(struct nester *nester, const struct cell *cells, size_t count, uint8_t lap,
		   uint64_t until_ns);

void nester_lose(struct nester *nester, uint64_t count, uint64_t until_ns, const char *reason);

/* Closes every frame, as an exec does. */
void nester_leave_all(struct nester *nester, uint64_t time_ns);
/* Closes the frames of dropped functions, whose returns will not be seen. */
void nester_leave_dropped(struct nester *nester);
void nester_flush(struct nester *nester);

/* Flushes and frees. Frames that are open stay so in the recording. */
void nester_finish(struct nester *nester);

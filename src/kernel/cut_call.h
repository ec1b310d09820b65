/*
 * A stop wakes a sleeping thread as a signal would. The kernel takes most syscalls up again where
 * they were. Others would start their timeout again or return their count so far, and these are
 * made to end as they would have ended without the stop.
 */
#pragma once

#include "kernel/cut_transfer.h"

/* With these, io_uring_enter's timeout is a time of day, or lies where it cannot be changed. */
enum {
	URING_ABSOLUTE_TIMER = 1 << 5,
	URING_REGISTERED_ARGUMENT = 1 << 6
};

struct cut_call {
	enum {
		REMEDY_NONE,
		REMEDY_JOB,
		/* The kernel has stored the time that is left, but does not count the hold. */
		REMEDY_TIMESPEC,
		REMEDY_TIMEVAL,
	} remedy;
	struct finisher_job job;
};

/* Whether the call is a wait with a timeout, which a stop would start again. */
bool cut_call_is_timed(const struct finisher_job *call, const struct remote *remote);

/* Notes what the stop is about to destroy. */
void cut_call_prepare(struct cut_thread *thread);

/* Also changes the registers so that, with no remedy at all, the program sees no EINTR. */
void cut_call_examine(struct cut_call *call, const struct cut_thread *thread);

/*
 * Call it last before the thread goes on. Returns whether it has changed the registers. It reads
 * `maps` if it needs them and they are empty.
 */
bool cut_call_resume(const struct cut_call *call, const struct remote *remote,
		     struct proc_maps *maps, struct registers *registers);

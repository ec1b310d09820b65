/* Resumes the interrupted syscalls that work on a descriptor: reads, writes, accept and connect. */
#pragma once

#include "kernel/finisher.h"
#include "kernel/interrupted_call.h"
#include "kernel/sleeps.h"
#include "kernel/timers.h"

/* A thread that is being stopped. */
struct cut_thread {
	const struct remote *remote;
	pid_t pid, tid;
	struct registers *registers;
	struct finisher_progress earlier; /* zeroes unless it has come out of the finisher */
	struct seen_call seen;
	struct sleep_note note;
	struct sleep_clocks *clocks; /* these two serve the whole hold */
	struct timers *timers;
	/* A tracer that was there all along has these in place of the last three. */
	uint64_t began_ns;	 /* or 0 */
	bool has_tracers_filter; /* for seccomp, which forbids nothing */
};

/*
 * Takes a job that would make the thread's call again, with `done` set, and changes it to do only
 * the rest. Returns whether there is anything to do, and sets the descriptor's timeout if it has
 * one.
 */
bool cut_transfer_plan(struct finisher_job *job, const struct cut_thread *thread,
		       uint64_t *timeout_ns);

#define TIMED_CALL_WITH_NO_REGISTER "a timed call in code with no register to spare"

struct fragility {
	const char *call; /* in words; or NULL if a stop does it no harm */
	bool is_of_time;  /* a stop would only start its timeout again */
};

/*
 * Judges a thread that is blocked in `call` and has not been stopped. It needs only its ids, and
 * whether the finisher could return to its code.
 */
struct fragility cut_transfer_fragility(const struct finisher_job *call,
					const struct cut_thread *thread, bool can_return);

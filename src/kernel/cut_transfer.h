/* Resumes the interrupted syscalls that work on a descriptor: reads, writes, accept and connect. */
#pragma once

#include "kernel/cut_call.h"

/*
 * Takes a job that would make the thread's call again, with `done` set, and changes it to do only
 * the rest. Returns whether there is anything to do, and sets the descriptor's timeout if it has
 * one.
 */
bool cut_transfer_plan(struct finisher_job *job, const struct cut_thread *thread,
		       uint64_t *timeout_ns);

struct fragility {
	const char *call; /* in words; or NULL if a stop does it no harm */
	bool is_of_time;  /* a stop would only start its timeout again */
};

/* Judges a thread that is blocked in `call` and has not been stopped. It needs only its ids. */
struct fragility cut_transfer_fragility(const struct finisher_job *call,
					const struct cut_thread *thread);

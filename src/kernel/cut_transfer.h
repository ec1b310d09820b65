/* The cut calls that work on a descriptor: reads, writes, accept and connect. */
#pragma once

#include "kernel/cut_call.h"

/*
 * Takes a job that would make the thread's call again, with `done` set, and changes it to do only
 * the rest. Returns whether there is anything to do, and sets the descriptor's timeout if it has
 * one.
 */
bool cut_transfer_plan(struct finisher_job *job, const struct cut_thread *thread,
		       uint64_t *timeout_ns);

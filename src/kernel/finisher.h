/*
 * Code in the process that finishes a syscall which a stop has cut short, and then returns to the
 * program with the whole result and the program's own registers. It lies in the unused end of the
 * vDSO and keeps its state below the thread's red zone, so it needs no recorder.
 */
#pragma once

#include "arch/registers.h"
#include "kernel/finisher_job.h"
#include "kernel/proc.h"
#include "kernel/remote.h"

/* What a job had come to when the thread was stopped again. */
struct finisher_progress {
	uint64_t deadline_ns;
	bool was_waiting;
};

/* Where the finisher lies in one process. */
struct finisher {
	uint64_t code, gate;
};

/* Finds it, after putting it there if need be. Returns false if there is no room. */
bool finisher_plant(struct finisher *finisher, const struct remote *remote,
		    const struct proc_maps *maps);

/* Turns the registers of a thread that is about to leave its syscall into those that do the job. */
int finisher_enter(const struct finisher *finisher, const struct remote *remote,
		   const struct finisher_job *job, struct registers *registers);

/*
 * The reverse: gives the registers of the program's own syscall, cut short. Returns 1 if it did, 0
 * if the thread is not in the finisher, and -EAGAIN if it must first run on to a syscall.
 */
int finisher_leave(const struct remote *remote, struct registers *registers,
		   struct finisher_progress *progress);

/* Rounded up. */
uint64_t milliseconds_until(uint64_t deadline_ns);

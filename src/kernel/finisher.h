/*
 * Code in the process that finishes a syscall which a stop has cut short, and then returns to the
 * program with the whole result and the program's own registers. It lies in the unused end of the
 * vDSO and keeps its state below the thread's red zone, so it needs no recorder.
 */
#pragma once

#include <poll.h>

#include "arch/registers.h"
#include "kernel/proc.h"
#include "kernel/remote.h"

/* What is left to do: perhaps to wait for a descriptor, and then to make a syscall. */
struct finisher_job {
	uint64_t number, args[6];
	uint64_t done; /* is added to the result, and hides an error */
	/* The next three are for a call whose second and third arguments are a buffer and its size.
	 */
	uint64_t goal;	    /* of `done`, for a job that repeats */
	uint64_t next_part; /* the address of an iovec, for when the buffer is used up */
	int32_t parts_left;
	int32_t expired;       /* the result if the descriptor is not ready by the deadline */
	struct pollfd poll;    /* with no events, the call is made at once */
	int16_t ending_events; /* with one of these, the call is not made */
	bool repeats; /* the call cannot block, and is made whenever the descriptor is ready */
	enum __attribute__((packed)) timeout_form {
		TIMEOUT_IN_POLL,
		TIMEOUT_MILLISECONDS,
		TIMEOUT_TIMESPEC,
		TIMEOUT_URING, /* in a struct io_uring_getevents_arg, which `uring` copies */
	} timeout_form;
	uint8_t timeout_arg;
	uint64_t deadline_ns; /* or 0 */
	uint64_t uring[3];
};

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

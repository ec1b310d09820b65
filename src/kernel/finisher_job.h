/* What the finisher is told, in the process. See finisher.h. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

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

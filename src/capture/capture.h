/* Launches a program or attaches to one, and records it until it ends or is told to stop. */
#pragma once

#include "source/calls/calls.h"

struct capture_options {
	const char *path;	   /* of the recording */
	char *const *command_line; /* weft's own, to be stored */
	char *const *program;	   /* to launch; or NULL */
	pid_t pid;		   /* to attach to */
	uint64_t duration_ns;	   /* or 0 */
	int realtime_priority;	   /* of the recorder; or 0 */
	bool fixes_addresses, skips_calls, skips_kernel;
	bool hides_losses; /* because a view is about to show them */
	struct calls_options calls;
};

/* Sets the wait status if a launched program ran, even when the recording failed. */
int capture_run(const struct capture_options *options, int *wait_status, struct error *error);

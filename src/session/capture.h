/* Launches a program or attaches to one, and records it until it ends or is told to stop. */
#pragma once

#include <sys/resource.h>

#include "session/descriptors.h"
#include "session/flight.h"
#include "session/sources.h"
#include "source/calls/calls.h"

/* In place of a file. The caller finishes the pipeline. */
struct capture_listener {
	struct pipeline *pipeline;
	/* Called after the sources have been flushed. Returns whether to go on. */
	bool (*after_events)(void *context, bool is_idle);
	void (*after_all)(void *context);
	void *context;
};

/* For one that sends the file on. The first call comes after the last fork, and the second before
 * the file is finished. */
struct capture_follower {
	void (*begin)(void *context, struct pipeline *pipeline);
	void (*end)(void *context, struct pipeline *pipeline);
	void *context;
};

struct capture_options {
	const char *path;	   /* of the recording */
	char *const *command_line; /* weft's own, to be stored */
	char *const *program;	   /* to launch; or NULL */
	pid_t pid;		   /* to attach to */
	uint64_t duration_ns;	   /* or 0 */
	int realtime_priority;	   /* of the recorder; or 0 */
	const char *clock_name;	   /* of --clock; or NULL */
	clockid_t shown_clock;
	const struct property *properties; /* more to store, up to one with no key */
	bool fixes_addresses, keeps_pid;
	bool hides_losses; /* because a view is about to show them */
	struct result_streams result_streams;
	struct sources_options sources;
	struct flight_options flight;
	uint64_t rotate_bytes; /* or 0 */
	uint32_t kept_files;
	const struct capture_listener *listener; /* or NULL */
	const struct capture_follower *follower; /* or NULL */
};

/* Of a launched program, if it ran. */
struct capture_ending {
	int wait_status;
	struct rusage usage;
	uint64_t elapsed_ns;
};

/* Sets the ending even when the recording failed. */
int capture_run(const struct capture_options *options, struct capture_ending *ending,
		struct error *error);

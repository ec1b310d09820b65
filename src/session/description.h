/* What a command asks of a session, and what it learns of the program's end. */
#pragma once

#include <sys/resource.h>

#include "session/descriptors.h"
#include "session/destination.h"
#include "source/source.h"

/* For a command that has work of its own during the session. Each function may be NULL. */
struct session_listener {
	/* The sources are live, and a program has not started yet. */
	int (*when_ready)(void *context, struct error *error);
	/* Events have been handed on. Returns whether to go on. */
	bool (*after_events)(void *context, bool is_idle);
	void *context;
};

struct session_options {
	struct trace_targets *targets; /* to which it adds the processes that it finds */
	struct source_options sources;
	struct destination_options destination;
	struct session_listener listener;
	uint64_t duration_ns;  /* or 0 */
	int realtime_priority; /* of the recorder; or 0 */
	/*
	 * As `weft record` does: sources enter a process while it is held, and a launched one only
	 * after its exec. A file stays open until that one has ended.
	 */
	bool holds_programs;
	bool fixes_addresses, keeps_pid;
	bool shows_status;
	struct result_streams result_streams;
};

/* Of a launched program, if it ran. */
struct session_ending {
	int wait_status;
	struct rusage usage;
	uint64_t elapsed_ns;
};

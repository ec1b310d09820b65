/* The source of function calls: gets the runtime into processes, and reads what it writes. */
#pragma once

#include "kernel/futex.h"
#include "kernel/tracee.h"
#include "pipeline/pipeline.h"
#include "select/event_gate.h"
#include "source/calls/plan/choice.h"

struct calls_options {
	struct choice *choice;
	const char *symbol_directory; /* or NULL */
	uint32_t max_depth;
	bool drops_when_full;
	bool avoids_tsc;
	bool handles_signals; /* of --signal, in the program */
	double overhead; /* the share of their time that tracing may add to the processes; or 0 */
};

struct calls;

/* The gate, if any, learns what the filters admit. */
struct calls *calls_create(const struct calls_options *options, struct pipeline *pipeline,
			   struct event_gate *gate);

/* Reads what is left, and stops listening. Processes that are still patched run on unharmed. */
void calls_destroy(struct calls *calls);

/* Takes a process that is held just after an exec. If it cannot be traced, records why. */
void calls_enter_program(struct calls *calls, struct tracee *tracee);

/* Records that a program's calls are not traced. */
void calls_tell_untraced(struct calls *calls, pid_t pid, const char *path, const char *reason);

/* Where ptrace is denied: takes the arena that the child will map through the preloaded library. */
int calls_expect_preload(struct calls *calls, pid_t pid, int arena_fd);

/* Plans, then holds the process and patches it. The caller releases the tracee in any case. */
int calls_attach(struct calls *calls, pid_t pid, struct tracee *tracee, struct error *error);

/* Restores the code of every process that is still running. */
void calls_detach(struct calls *calls);

/* Reads the rings and answers requests. Returns whether more is likely to be waiting. */
bool calls_drain(struct calls *calls);
/* Whether a thread has asked for room or for an answer since the last drain. */
bool calls_are_asked_for(const struct calls *calls);

/* Reads the rings at least up to a time that has passed. */
void calls_catch_up(struct calls *calls, uint64_t time_ns);
/* Writes out what is buffered, and frees what ended tasks held. */
void calls_flush(struct calls *calls);

/* Whether any traced process is still running. */
bool calls_have_writers(struct calls *calls);

/* Sleeps until a process needs the recorder, `extra` changes, or the time is up. */
void calls_wait(const struct calls *calls, struct futex_watch extra, uint64_t timeout_ns);

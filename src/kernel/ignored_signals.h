/*
 * The kernel drops a signal that a process ignores, unless the process is ptraced. Then the signal
 * wakes a thread, and cuts its syscall as a hold would. These make the call end as it would have.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "kernel/interrupted_call.h"

/* A thread of a seized process, in a ptrace stop. */
struct signalled_thread {
	pid_t pid, tid;
	int signal; /* that it is about to be given, or 0 in the stop of PTRACE_INTERRUPT */
	struct seen_call seen; /* the last syscall that it was seen to enter */
	uint64_t began_ns;     /* and when; or 0 */
	bool has_tracers_filter;
};

/* Does nothing if the thread has a signal that would have woken it anyway, and then gives false. */
bool ignored_signals_mend(const struct signalled_thread *thread);

/*
 * Call it at the exit of a syscall that gave EINTR. Another thread may take the signal, so this one
 * is made to stop where signals are delivered.
 */
void ignored_signals_expect(pid_t tid);

/* Call it when a thread stops with its job. That cuts a call without ptrace too, so it stays cut.
 */
void ignored_signals_keep_cut(pid_t tid);

/*
 * The syscall that a thread was in when it stopped for a signal or for PTRACE_INTERRUPT.
 *
 * Portable code takes such a thread to stand after the syscall instruction, with the call's number,
 * its arguments and its result, which may be one of the kernel's codes for a restart. Not every
 * processor's kernel shows it so. These functions make up the difference.
 */
#pragma once

#include "arch/registers.h"
#include "kernel/remote.h"

/* A syscall that a thread was seen in before it stopped. */
struct seen_call {
	bool is_known;
	uint64_t number, first_argument;
	uint64_t digest; /* of the other arguments and the place; or 0 */
	/* Only a tracer that was there all along knows these. */
	bool has_run_no_handler;
	bool stays_cut; /* the thread has stopped with its job */
};

/* Whether a thread can tell that a stop has cut its syscall, even though weft has finished it. */
bool interrupted_call_may_be_felt(void);

/* Call it just before the stop. */
struct seen_call interrupted_call_look(pid_t tid);
/* Completes what registers_read() gave. If `remote` makes syscalls, it must be in this thread. */
void interrupted_call_recover(const struct remote *remote, pid_t tid, const struct seen_call *seen,
			      struct registers *registers);

/* Whether only the kernel knows how to restart the call, and would forget if the thread ran. */
bool interrupted_call_hides_result(const struct registers *registers);
/*
 * Call it just before the detach. Returns whether a signal is waiting that would fail to end the
 * call, unless the thread first enters it. A call that has been entered is cut by the detach,
 * signal or not, so only one thread is chosen for the signals of the whole process.
 */
bool interrupted_call_release(pid_t tid, const struct registers *registers, bool was_borrowed,
			      bool *is_shared_signal_taken);

/* Holding a process still with ptrace, briefly, and letting it go as if nothing had happened. */
#pragma once

#include "base/error.h"
#include "kernel/cut_call.h"
#include "kernel/lifeline.h"

struct held_thread {
	pid_t tid;
	struct registers registers; /* what it resumes with */
	struct cut_call cut_call;
	bool was_borrowed;
};

struct tracee {
	struct remote remote;
	ARRAY(struct held_thread) threads; /* but for the kernel's workers */
	size_t borrowed;		   /* the one that makes the remote syscalls */
	struct lifeline lifeline;
};

/* Watches a running thread until it execs. Pass its stops to tracee_saw_exec(). */
int tracee_watch(pid_t tid);
void tracee_unwatch(pid_t tid);

/* Takes a status from waitpid. Unless it is the exec, lets the thread go on. */
bool tracee_saw_exec(pid_t tid, int status);

/* The signal, if the status is that of a watched thread whose process has stopped; or 0. */
int tracee_job_stop(int status);

/*
 * These fill in the tracee, which must not move. Release it even if they fail. A process that a
 * stop would harm is left running, with -EWOULDBLOCK.
 */
int tracee_hold_after_exec(struct tracee *tracee, pid_t pid);
int tracee_hold(struct tracee *tracee, pid_t pid, struct error *error);
/* The same, and it calls `serve` for as long as a thread is slow to stop. */
int tracee_hold_serving(struct tracee *tracee, pid_t pid, void (*serve)(void *context),
			void *context, struct error *error);

/* Makes a held thread go on from another address. */
void tracee_move(struct held_thread *thread, uint64_t address);
void tracee_set_thread_pointer(struct held_thread *thread, uint64_t pointer);

/* One of a held thread's seccomp filters. Returns its length, or -ENOENT after the last. */
long tracee_read_filter(pid_t tid, long index, void *instructions);

void tracee_release(struct tracee *tracee);

/* Why ptrace may have been refused, and what to do about it. */
const char *tracee_remedy(void);

/*
 * While any program is on the syscall tracepoints, every process on the machine pays for each of
 * its syscalls. A busy server cannot afford that, so the programs come off for as long as it is
 * busy. Its requests are seen on its sockets, and a syscall that waits is seen in the scheduler.
 */
#pragma once

#include "source/bpf_programs.h"
#include "source/tasks/records.h"

/* It is loaded only when it is needed. */
#define UNHOOKED_PROGRAM "on_unhooked_wait"

/* All zeroes has the hooks on. */
struct unhooking {
	uint64_t judged_ns, served; /* the time and the count of requests at the last judgement */
	uint64_t busy_ns;	    /* when there were last many */
	bool has_failed, has_happened;
};

/* Call it often, with the kernel's time. `may_unhook` says that nothing needs each syscall. */
void unhooking_tend(struct unhooking *unhooking, struct bpf_programs *programs,
		    struct task_records *records, bool may_unhook, uint64_t now_ns);

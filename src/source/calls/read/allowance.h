/* Keeps the rings of an arena from taking memory that the program's cgroup cannot spare. */
#pragma once

#include "kernel/memory_limits.h"
#include "source/calls/read/ring.h"

struct allowance {
	struct memory_limits program, recorder;
	uint64_t find_ns, read_ns;
	uint64_t program_bytes; /* that may be charged to the program; UINT64_MAX with no limit */
	uint64_t paid_bytes;	/* that the recorder may take on itself */
};

/* Reads the cgroups of this process, if that is due. */
void allowance_update(struct allowance *allowance, pid_t pid, uint64_t now_ns);
/* How much a new thread may write before the recorder has seen it; or 0 for a whole ring. */
uint32_t allowance_first_bytes(const struct allowance *allowance, size_t ring_count);
/* Moves the rings' bounds on. */
void allowance_grant(const struct allowance *allowance, struct ring *const *rings, size_t count);
void allowance_free(struct allowance *allowance);

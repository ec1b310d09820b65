/* What finisher.c shares with the finisher's code for each processor. */
#pragma once

#include <time.h>

#include "arch/registers.h"
#include "kernel/finisher_job.h"
#include "kernel/finisher_layout.h"
#include "kernel/proc.h"
#include "kernel/remote.h"

extern const uint8_t finisher_code[], finisher_polled[], finisher_called[], finisher_gate[],
	finisher_end[];

struct finisher_frame {
	uint64_t flags, pc, args[6], number; /* the program's */
	uint64_t poll_timeout;		     /* the address of `left`, or 0 */
	struct finisher_job job;
	struct timespec left;
	uint64_t gate, resume; /* where syscalls are made, and where the present one goes on */
};

/* Returns the address of a copy of the gate that has an unwind table, or 0. */
uint64_t finisher_plant_gate(const struct remote *remote, const struct mapping *vdso);
/* Whether the program's code at `address` can go on with the registers that the finisher leaves. */
bool finisher_can_return(const struct remote *remote, uint64_t address);

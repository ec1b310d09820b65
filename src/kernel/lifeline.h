/*
 * Where a borrowed thread makes its syscall. If the recorder dies meanwhile, the thread runs on
 * into code that gives it back its registers and its signal mask. That code lies in the unused end
 * of the vDSO, and what it restores lies below the thread's red zone.
 */
#pragma once

#include "arch/registers.h"
#include "kernel/remote.h"

enum {
	LIFELINE_BYTES = 128, /* that it may take at the end of the vDSO */
};

struct lifeline {
	uint64_t address; /* of a syscall instruction; 0 until it is found */
	bool is_planted;  /* otherwise it is one of the program's own, and nothing restores */
};

/* Points `registers`, which hold the thread's own, at the syscall instruction. */
int lifeline_prepare(struct lifeline *lifeline, const struct remote *remote, uint64_t signal_mask,
		     struct registers *registers);
void lifeline_remove(struct lifeline *lifeline, const struct remote *remote);

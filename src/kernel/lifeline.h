/*
 * Where a borrowed thread makes its syscall. If the recorder dies meanwhile, the thread runs on
 * into code that gives it back its registers and its signal mask. That code lies in the unused end
 * of the vDSO, and what it restores lies below the thread's red zone.
 */
#pragma once

#include "arch/registers.h"
#include "base/buffer.h"
#include "kernel/remote.h"

enum {
	LIFELINE_BYTES = 128, /* that it may take at the end of the vDSO */
	/* Where there is no red zone, these below the stack pointer are left for a syscall's
	 * answer. */
	LIFELINE_SPARED_BYTES = 48
};

struct lifeline {
	uint64_t address;      /* of a syscall instruction; 0 until it is found */
	size_t planted_bytes;  /* with 0 it is one of the program's own, and nothing restores */
	struct buffer vectors; /* what lifeline_finish() gives back */
	uintptr_t vector_set;  /* ptrace's name for them */
};

/* For lifeline_prepare(). The code starts with the syscall instruction. */
void lifeline_place(struct lifeline *lifeline, const struct remote *remote, const void *code,
		    size_t size);

/* Points `registers`, which hold the thread's own, at the syscall instruction. */
int lifeline_prepare(struct lifeline *lifeline, const struct remote *remote, pid_t tid,
		     uint64_t signal_mask, struct registers *registers);
/* After the syscall, gives the thread back any registers that every syscall discards. */
void lifeline_finish(const struct lifeline *lifeline, pid_t tid);
void lifeline_remove(struct lifeline *lifeline, const struct remote *remote);

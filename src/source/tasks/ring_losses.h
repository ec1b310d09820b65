/*
 * Writes a loss event for the records that did not fit in a BPF ring, at the time when they went
 * missing.
 */
#pragma once

#include "source/bpf_programs.h"
#include "source/tasks/records.h"

/* Set the records, and leave the rest zero. */
struct ring_losses {
	struct task_records *records;
	uint64_t latest_ns; /* of the kernel's clock: up to when all is known */
	uint64_t told[TASKS_KIND_COUNT];
};

/* No record may come to tell of the last loss. Take this first, and tell it once the ring is empty.
 */
struct tasks_loss ring_losses_now(const struct ring_losses *losses,
				  const struct bpf_programs *programs);
void ring_losses_tell(struct ring_losses *losses, const struct tasks_loss *loss);
/* It tells nothing for a count of 0. */
void ring_losses_tell_other(const struct ring_losses *losses, uint64_t count, const char *what,
			    const char *reason);
void ring_losses_tell_uncounted(const struct ring_losses *losses, const char *what,
				const char *reason);
void ring_losses_tell_skipped(const struct ring_losses *losses,
			      const struct bpf_programs *programs);

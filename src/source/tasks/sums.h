/* Reads the slots in which the kernel sums short syscalls, and writes what they gain as events. */
#pragma once

#include "source/bpf_programs.h"
#include "source/tasks/records.h"

/* All zeroes has no slots, and writes nothing. */
struct syscall_sums {
	struct task_records *records;
	volatile struct tasks_sum *slots;
	size_t slot_count;
	volatile const __u64 *claims;
	uint64_t seen_claims;
	bool *is_known;		       /* by slot */
	ARRAY(struct known_sum) known; /* the slots that are in use */
	ARRAY(struct gain) gains;
	struct map ended; /* the owners of slots that have exited since the last read */
	uint64_t read_ns, written_ns;
	uint64_t latest_ns; /* of the events that were written for all tasks */
	uint64_t count;	    /* of all summed syscalls, at the last read */
};

int syscall_sums_map(struct syscall_sums *sums, const struct bpf_programs *programs,
		     size_t slot_count, struct task_records *records);
void syscall_sums_note_exit(struct syscall_sums *sums, const struct tasks_life *life);
/* Call it often. It reads and writes only when that is due. */
void syscall_sums_tend(struct syscall_sums *sums, uint64_t now_ns);
/* Writes the rest, once the programs are detached. */
void syscall_sums_finish(struct syscall_sums *sums);
/* It keeps the count. */
void syscall_sums_unmap(struct syscall_sums *sums);

/* Puts threads into the kernel's map of followed tasks. The BPF programs add those that they start.
 */
#pragma once

#include "kernel/tracee.h"
#include "source/tasks/ring_losses.h"

/* Set the first four, and leave the rest zero. */
struct following {
	const struct bpf_programs *programs;
	struct ring_losses *losses;
	const struct trace_targets *targets; /* or NULL */
	int map_fd;
	struct pid_list threads;    /* those that were added */
	struct pid_list unfollowed; /* those that the map had no room for */
};

/* Each returns whether it added a thread. `held` is NULL unless the process is held. */
bool following_add_thread(struct following *following, pid_t tid, const struct tracee *held,
			  enum tasks_phase phase);
bool following_add_process(struct following *following, pid_t pid, const struct tracee *held);
void following_free(struct following *following);

/*
 * Sets the uprobes of bpf/goroutines.h in each Go process. It takes them all away for a while when
 * they cost more than their budget. A slow request brings them back, on a loan from that budget.
 */
#pragma once

#include <sys/types.h>

#include "language/language.h"

struct switch_probe {
	pid_t pid;
	int file_fd, link_fds[LANGUAGE_PROBE_COUNT]; /* the second are 0 while there is no probe */
	uint64_t offsets[LANGUAGE_PROBE_COUNT], due_ns;
	uint64_t cpu_ns; /* of the process, at the start of the window */
};

/* All zeroes is empty. Its times are the kernel's. */
struct switch_probes {
	ARRAY(struct switch_probe) list;
	uint64_t window_ns, window_hits; /* when the latest began, and the hits until then */
	uint64_t off_ns, pause_ns;	 /* when they were last taken away, and for how long */
	uint64_t debt_ns;		 /* what they have cost beyond the budget */
	uint64_t late_ns;		 /* when a request was last seen to be slow */
	bool has_no_budget;
	bool is_paused, is_spent; /* the second is for good */
};

/* A process that is no target by itself must first live for a moment. */
void switch_probes_add(struct switch_probes *probes, pid_t pid, const struct elf_file *file,
		       const struct language_runtime *runtime, uint64_t due_ns);
/* Returns why goroutines are not followed from now on; or NULL. */
const char *switch_probes_tend(struct switch_probes *probes, int program_fd, uint64_t hits,
			       uint64_t now_ns);
void switch_probes_free(struct switch_probes *probes);

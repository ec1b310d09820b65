/*
 * A task's wake-up, its migration and the end of its disk request happen while another task runs. A
 * profiler that needs those traces the whole machine, and tells its targets from the rest by this.
 */
#pragma once

#include "select/trace_targets.h"

struct subjects {
	struct map threads, processes;
	struct map outsiders; /* the children that the processes had before */
	uint32_t launcher;    /* whose children are the targets; or 0 */
	bool takes_children;
};

/* With `is_live`, it looks up the threads and the children that the processes have now. */
void subjects_init(struct subjects *subjects, const struct trace_targets *targets, bool is_live);
void subjects_add_process(struct subjects *subjects, pid_t pid);
bool subjects_hold(const struct subjects *subjects, const struct catalog *catalog, uint32_t tid);
void subjects_free(struct subjects *subjects);

/* Loading and attaching the BPF programs of the task source. */
#pragma once

#include <bpf/libbpf.h>

#include "source/task_config.h"
#include "source/task_counters.h"

/* All zeroes has nothing loaded. */
struct task_programs {
	struct bpf_object *object;
	ARRAY(struct bpf_link *) links;
	struct counters counters;
	volatile struct tasks_control *control;
};

/* Attaches all but those that need a scope. Free them even if this fails. */
int task_programs_start(struct task_programs *programs, const struct tasks_options *options,
			const struct task_config *config, struct error *error);
int task_programs_watch_faults(struct task_programs *programs, unsigned faults,
			       struct counter_scope scope, struct error *error);
/* Has the CPU keep the calls of the running task. */
int task_programs_keep_branches(struct task_programs *programs, struct counter_scope scope,
				struct error *error);

int task_programs_map(const struct task_programs *programs, const char *name);
/* How often the kernel did not run one, because it was running on that CPU already. */
uint64_t task_programs_skipped_runs(const struct task_programs *programs);
void task_programs_detach(struct task_programs *programs);
void task_programs_free(struct task_programs *programs);

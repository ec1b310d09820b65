/* Loading and attaching the BPF programs of the task source. */
#pragma once

#include "source/bpf_programs.h"
#include "source/counters/counters.h"
#include "source/tasks/config.h"

/* Attaches all but those that need a scope. Free them even if this fails. */
int task_programs_start(struct bpf_programs *programs, const struct tasks_options *options,
			const struct task_config *config, struct error *error);
int task_programs_watch_counters(struct bpf_programs *programs, const struct overflows *counters,
				 struct counter_scope scope, struct error *error);
int task_programs_watch_faults(struct bpf_programs *programs, unsigned faults,
			       struct counter_scope scope, struct error *error);
/* Has the CPU keep the calls of the running task. */
int task_programs_keep_branches(struct counters *counters, struct counter_scope scope,
				struct error *error);

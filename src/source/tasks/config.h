/* The options of the task source, as the settings of its BPF programs. */
#pragma once

#include "source/tasks/options.h"

struct task_config {
	struct tasks_config kernel;
	const struct tasks_options *options;
	ARRAY(struct tasks_rule) tracepoint_rules; /* in the order of the chosen tracepoints */
	ARRAY(const char *) cgroups;
	size_t test_count;
};

/* Free it even if this fails. */
int task_config_make(const struct tasks_options *options, struct task_config **config,
		     struct error *error);
void task_config_free(struct task_config *config);

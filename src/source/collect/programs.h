/* The collector's BPF programs, set up for a configuration. */
#pragma once

#include "pipeline/pipeline.h"
#include "select/collect_config.h"
#include "source/bpf_programs.h"

/* Whether the module takes only some processes, by pid or by name. */
bool collect_is_filtered(const struct collect_config *config, enum collect_module module);

/* `modules` has a bit for each. With a scope, only one process and its new children count. */
int collect_programs_load(struct bpf_programs *programs, const struct collect_config *config,
			  uint32_t modules, bool has_scope);
/* Says why those modules could not be loaded or attached. */
int collect_programs_explain(int result, uint32_t modules, struct error *error);
/* Starts cpu_util's timer and returns 1, or returns 0 if the programs time each syscall. */
int collect_programs_sample_usage(struct bpf_programs *programs, struct counter_scope scope);
/* Marks the processes that run already. With a pipeline, tells it of the tasks that the tracker
 * takes. */
void collect_programs_select(const struct bpf_programs *programs,
			     const struct collect_config *config, pid_t scope,
			     struct pipeline *pipeline);

/* Turns on the sources that selectors need, and checks the selectors against what there is. */
#pragma once

#include "cli/commands.h"

/* Set the first three. Free it even if a function fails. */
struct selector_plan {
	struct selector_list *selectors;
	struct trace_choice *choice;
	struct tasks_options *tasks;
	struct perf_specs sampled;
	struct sampler_options sampler;
};

/* The kernel's: syscalls, tracepoints, probes and a profile. It adds to the choice and the options.
 */
int selector_plan_kernel(struct selector_plan *plan, const struct selection *selection,
			 struct error *error);
/* The program's: its functions, their values, and spans. */
int selector_plan_calls(const struct selector_list *selectors, struct record_plan *plan,
			struct error *error);
void selector_plan_free(struct selector_plan *plan);

int selectors_check_file(const struct selection *selection, const struct reading *reading,
			 struct error *error);

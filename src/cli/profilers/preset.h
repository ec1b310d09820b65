/* An analyser with what a command decides for it, and one run of that. */
#pragma once

#include "cli/commands.h"
#include "cli/profilers/wide_targets.h"
#include "view/analysers/timer.h"

struct analyser_run {
	const struct preset *preset;
	struct trace_plan plan;
	struct analysis_options options;
	struct analysis analysis;
	struct output output, picture, exports[LEAK_EXPORT_COUNT];
	bool takes_stacks;
	/* What a preset's options and selectors point to. */
	struct wide_targets wide;
	struct timer_condition condition;
	struct cpus priorities;
	ARRAY(char *) texts;
};

/* The targets, the common options and the selectors of -e have been read. */
typedef int preparer(struct analyser_run *run, const struct arguments *arguments,
		     struct error *error);

struct preset {
	command_set command;
	const struct analyser *analyser;
	preparer *prepare; /* adds its selectors, and reads its own options; or NULL */
	enum pairing pairing;
	enum reach reach;
	uint64_t interval_ns; /* the default; or 0 */
	bool places_stacks;   /* so -g does not apply to every selector */
};

/* commands/analyse.c */
int analyse(struct invocation *invocation, const struct preset *preset);

/* Adds a stage of selectors. Errors name the option. */
int preset_add_stage(struct analyser_run *run, const char *option, struct error *error,
		     const char *format, ...) __attribute__((format(printf, 4, 5)));
/* Adds one selector, with the filter that the user gave for it. */
int preset_add_filtered(struct analyser_run *run, const struct arguments *arguments,
			const char *event, const char *attributes, struct error *error);

preparer prepare_task_state, prepare_oncpu, prepare_rundelay, prepare_sched_migrate;
preparer prepare_blktrace;
preparer prepare_irq_off, prepare_hrtimer, prepare_breakpoint;

/* Every command. With the options' table, it gives the help, the man pages and the completions. */
#pragma once

#include "cli/commands.h"

enum {
	EXAMPLE_LIMIT = 4
};

/* In the order of the help. */
enum command_job {
	JOB_FIRST,
	JOB_READ,
	JOB_WATCH,
	JOB_ANALYSE,
	JOB_PROFILERS,
	JOB_MACHINES,
	JOB_COUNT
};

struct command {
	const char *name;
	enum command_job job;
	command_set bit;
	int (*run)(struct invocation *invocation); /* NULL for a row of cli/profilers/presets.c */
	const char *operands, *summary;
	struct example {
		const char *words, *purpose;
	} examples[EXAMPLE_LIMIT];
};

/* Up to one with no name. The first is the default. */
extern const struct command commands[];

bool command_takes(const struct command *command, const struct option *option);
/* The option's letter; or 0, also if the command gives that letter to another. */
char command_letter_of(const struct command *command, const struct option *option);

/* Runs the command that the words give. Free the invocation's arguments afterwards. */
int command_dispatch(struct invocation *invocation, char *const *words);

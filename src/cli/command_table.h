/* Every command. With the options' table, it gives the help, the man pages and the completions. */
#pragma once

#include "cli/commands.h"

enum {
	EXAMPLE_LIMIT = 4
};

struct command {
	const char *name;
	command_set bit;
	int (*run)(struct invocation *invocation);
	const char *operands, *summary;
	struct example {
		const char *words, *purpose;
	} examples[EXAMPLE_LIMIT];
};

/* Up to one with no name. The first is the default. */
extern const struct command commands[];

/* Runs the command that the words give. Free the invocation's arguments afterwards. */
int command_dispatch(struct invocation *invocation, char *const *words);

/* Every option, with the commands that take it. */
#pragma once

#include <stdbool.h>

#include "cli/options/command_bits.h"
#include "export/formats.h"

#define FORMAT_OPTION(name, option, traits, help)                                                  \
	OPTION(DUMP_##name, MAIN, option, 0, FOR_DUMP, NULL, help)

enum option_id {
#define OPTION(id, ...) id,
#include "cli/options/rows/all.h"
#undef OPTION
	OPTION_COUNT,
};

/* In the order of the help. */
enum option_topic {
	TOPIC_MAIN,
	TOPIC_TARGET,
	TOPIC_CHOICE,
	TOPIC_FILTERS,
	TOPIC_VALUES,
	TOPIC_KERNEL,
	TOPIC_STACKS,
	TOPIC_OUTPUT,
	TOPIC_LONG_RUNS,
	TOPIC_STRACE,
	TOPIC_RARE,
	TOPIC_HABITS,
	TOPIC_GENERAL,
	TOPIC_COUNT
};

struct option {
	const char *name;
	char letter;
	enum option_topic topic;
	command_set commands;
	const char *value; /* in brackets, it is optional and one of those words, or else follows an
			      = */
	const char *help;
};

extern const struct option option_table[OPTION_COUNT];

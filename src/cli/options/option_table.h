/* Every option, with the commands that take it. */
#pragma once

#include <stdbool.h>

#include "cli/options/command_bits.h"
#include "export/formats.h"

#define FORMAT_OPTION(name, option, traits, help)                                                  \
	OPTION(DUMP_##name, option, 0, FOR_DUMP, NULL, help)

enum option_id {
#define OPTION(id, ...) id,
#include "cli/options/rows/all.h"
#undef OPTION
	OPTION_COUNT,
};

struct option {
	const char *name;
	char letter;
	command_set commands;
	const char *value; /* in brackets, it is optional and one of those words, or else follows an
			      = */
	const char *help;
};

extern const struct option option_table[OPTION_COUNT];

#include "cli/options/option_table.h"

#include <string.h>

#include "base/text.h"

#define OPTION(id, ...) [id] = { __VA_ARGS__ },

const struct option option_table[OPTION_COUNT] = {
#include "cli/options/rows/all.h"
};

/* They are refused by name, never ignored. */
bool option_is_unsupported(const char *typed)
{
	static const char *const names[] = { "agent",  "debug", "debug-domain", "mermaid",
					     "script", "usage", "verbose",	NULL };

	return typed[1] == '-' ? text_is_one_of(typed + 2, names) : !!strchr("gSv", typed[1]);
}

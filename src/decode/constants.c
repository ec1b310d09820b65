#include "decode/constants.h"

#include <stdio.h>

#include "arch/machine.h"
#include "decode/constant_tables.h"

enum {
	ERRNO_NAMES = 134
};

static const struct constant_set *const tables[] = { constants_of_files, constants_of_memory,
						     constants_of_network, constants_of_processes,
						     constants_of_terminals };

const struct constant_set *constants_find(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(tables); i++)
		for (const struct constant_set *set = tables[i]; set->name; set++)
			if (set->name[0] == name[0] && strcmp(set->name, name) == 0)
				return set;
	return NULL;
}

const char *constants_own_name(const char *name)
{
	char own[64];

	snprintf(own, sizeof(own), "%s%s", name, MACHINE_CONSTANTS_SUFFIX);

	const struct constant_set *set = constants_find(own);

	return set ? set->name : name;
}

bool constants_value(const char *name, uint64_t *value)
{
	for (size_t i = 0; i < COUNT_OF(tables); i++) {
		for (const struct constant_set *set = tables[i]; set->name; set++) {
			const struct constant *item = constant_set_find(set, name);

			if (item && strcmp(item->name, name) == 0) {
				set = constants_find(constants_own_name(set->name));
				*value = constant_set_find(set, name)->value;
				return true;
			}
		}
	}
	return false;
}

const char *errno_name(uint64_t code)
{
	/* The kernel's own. The program should never see them. */
	static const char *const inner[] = { "ERESTARTSYS",	      "ERESTARTNOINTR",
					     "ERESTARTNOHAND",	      "ENOIOCTLCMD",
					     "ERESTART_RESTARTBLOCK", [12] = "ENOTSUPP" };

	if (code - ERRNO_FIRST_RESTART < COUNT_OF(inner))
		return inner[code - ERRNO_FIRST_RESTART];
	return code && code < ERRNO_NAMES ? strerrorname_np((int)code) : NULL;
}

unsigned errno_named(const char *name)
{
	for (unsigned code = 1; code < 2 * ERRNO_FIRST_RESTART; code++)
		if (errno_name(code) && strcmp(errno_name(code), name) == 0)
			return code;
	return 0;
}

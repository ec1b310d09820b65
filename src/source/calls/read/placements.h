/* Where the modules lie in the processes of one arena, to name what an address or an import means.
 */
#pragma once

#include "source/calls/plan/library.h"

struct placement {
	const struct known_module *module;
	uint64_t bias, since_ns;
	pid_t pid;
};

struct placements {
	ARRAY(struct placement) list;
	uint64_t runtime_base;
	uint64_t now_ns; /* for those that are added next */
};

void placements_add(struct placements *placements, pid_t pid, const struct known_module *module,
		    uint64_t bias);
/* The function or variable that starts at an address, or NULL. */
const struct symbol *placements_symbol(const struct placements *placements, pid_t pid,
				       uint64_t time_ns, uint64_t address);
/* The name of the library that defines a function, or NULL. */
const char *placements_definer(const struct placements *placements, const char *name);

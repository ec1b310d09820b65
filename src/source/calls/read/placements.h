/* Where the modules lie in the processes of one arena, to name what an address or an import means.
 */
#pragma once

#include "source/calls/plan/library.h"

struct placement {
	const struct known_module *module;
	uint64_t bias, since_ns;
	pid_t pid;
};

/* An instruction of a loop that runs in a stub, and so is the program's own work. */
struct detour {
	struct elf_range range;
	uint64_t original;
};

/* Where the runtime and the stubs lie. */
struct own_code {
	ARRAY(struct elf_range) ranges;
	ARRAY(struct detour) detours;
};

struct placements {
	struct own_code own;
	ARRAY(struct placement) list;
	const struct module_variable *variables[RT_VARIABLE_COUNT]; /* those that are watched */
	uint64_t runtime_base;
	uint64_t now_ns; /* for those that are added next */
};

void placements_add(struct placements *placements, pid_t pid, const struct known_module *module,
		    uint64_t bias);
void placements_add_own(struct placements *placements, struct elf_range range);
/* Moves it to the code of processes that have ended, whose last samples may still be on their way.
 */
void placements_retire_own(struct placements *placements, struct own_code *ended);
/* As `origin` in struct own_code_test. */
uint64_t own_code_origin(const struct own_code *code, uint64_t address);

/* The function or variable that starts at an address, or NULL. */
const struct symbol *placements_symbol(const struct placements *placements, pid_t pid,
				       uint64_t time_ns, uint64_t address);
/* As call_sites_name(); or NULL. */
const char *placements_call_site(const struct placements *placements, pid_t pid, uint64_t time_ns,
				 uint64_t return_address);
/* The name of the library that defines a function, or NULL. */
const char *placements_definer(const struct placements *placements, const char *name);

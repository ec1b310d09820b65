/* Finds the variables of -W in a module. */
#pragma once

#include "pipeline/pipeline.h"
#include "runtime/abi.h"
#include "source/calls/plan/choice.h"
#include "symbol/debug_info.h"

struct module_variable {
	uint64_t address; /* in the file; or 0 if the module has none of that name */
	uint32_t size;
	const struct schema *schema;
};

/* Returns one for each of the choice's, or NULL if the module has none. The caller frees them. */
struct module_variable *variables_find(struct choice *choice, const struct elf_file *file);
/* Gives them their schemas. `debug` may be NULL. */
void variables_describe(struct module_variable *variables, const struct choice *choice,
			struct debug_info *debug, struct pipeline *pipeline);
/* The word that was read from one, as its event's field has it. */
uint64_t variable_field(const struct module_variable *variable, uint64_t word);
void variables_warn_unmatched(const struct choice *choice);

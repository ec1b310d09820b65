/* Finds the values that conditions test among those that a recording has stored. */
#pragma once

#include "select/function_rules.h"

struct recorded_values {
	struct function_rules rules; /* those of the recording that asked for values */
	bool has_all;
	uint16_t wanted, found; /* a bit for each condition */
};

void recorded_values_init(struct recorded_values *values, const struct catalog *catalog);
/* Sets the places of a function's conditions, and takes out those whose values it lacks. */
void recorded_values_place(struct recorded_values *values, const struct conditions *conditions,
			   const struct candidate *candidate, struct tested_values *tested);
/* Frees them. Fails if a condition has matched functions, and none of them has its value. */
int recorded_values_finish(struct recorded_values *values, const struct function_rules *patterns,
			   struct error *error);

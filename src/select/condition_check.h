/* Finds the conditions that cannot mean what was typed, once a function's types are known. */
#pragma once

#include "base/map.h"
#include "select/conditions.h"

/*
 * `spec` is what the function's calls will give for the condition. `declared` has all of its
 * parameters, or is NULL. Each condition gets at most one notice, which `told` remembers.
 */
void condition_check(const struct condition *condition, const struct value_spec *spec,
		     const struct signature *declared, const char *function, struct map *told);

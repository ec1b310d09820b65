/*
 * The tables behind constants.h. A number stands where the headers of libc lack it or differ.
 * Recordings name these sets, so each must have the same values in a build for any processor.
 */
#pragma once

#include "base/constant_set.h"

#define WHOLE UINT64_MAX
/* clang-format off */
#define C(name) { #name, (uint32_t)(name) }
#define SET(name, prefix, field, ...) \
	{ name, field, (const struct constant[]){ __VA_ARGS__ }, \
	  sizeof((const struct constant[]){ __VA_ARGS__ }) / sizeof(struct constant), prefix }
/* clang-format on */

/* Each ends with a set that has no name. */
extern const struct constant_set constants_of_files[], constants_of_memory[],
	constants_of_network[], constants_of_processes[], constants_of_terminals[];

/* The named constants of the kernel and of libc. */
#pragma once

#include "base/constant_set.h"

/* NULL if there is no such set. */
const struct constant_set *constants_find(const char *name);
/* The name of the set that holds this processor's values. Any other name comes back as it is. */
const char *constants_own_name(const char *name);
/* This processor's value, by its whole name, in any set. */
bool constants_value(const char *name, uint64_t *value);

enum {
	ERRNO_FIRST_RESTART = 512,
	ERRNO_RESTART_BLOCK = 516, /* restart_syscall will go on with it */
	ERRNO_LAST_RESTART = 516,
	ERRNO_LIMIT = 4095
};

/* NULL and 0 if there is none. */
const char *errno_name(uint64_t code);
unsigned errno_named(const char *name);

/* Of a syscall's result; 0 for success. */
static inline unsigned errno_of_result(uint64_t result)
{
	return -result <= ERRNO_LIMIT ? (unsigned)-result : 0;
}

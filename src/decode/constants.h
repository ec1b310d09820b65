/* The named constants of the kernel and of libc. */
#pragma once

#include "base/constant_set.h"

/* NULL if there is no such set. */
const struct constant_set *constants_find(const char *name);

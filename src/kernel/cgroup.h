/* Finding a control group of the unified hierarchy. */
#pragma once

#include "base/error.h"

/* Takes its name below the root, or its whole path. Returns a descriptor of its directory. */
int cgroup_open(const char *name, struct error *error);

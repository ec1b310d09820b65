/* The layout of each version of CPython. */
#pragma once

#include "base/cursor.h"
#include "language/python/layout.h"

#define PYTHON_VERSIONS "3.9 to 3.15"

/*
 * Takes the bytes of _PyRuntime in the file, where from 3.13 on a build lists its own offsets.
 * Returns false for a version that weft does not know.
 */
bool python_layout_of(unsigned minor, struct cursor runtime, struct python_layout *layout);
/* What that list says, as PY_VERSION_HEX; or 0 if there is none. */
uint64_t python_listed_version(struct cursor runtime);

/* At the end of a recording, reports each pattern that matched nothing, and why. */
#pragma once

#include "source/calls/plan/library.h"

void misses_tell(const struct library *library);

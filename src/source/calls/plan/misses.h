/* Tells, at the end of a recording, of each pattern that found nothing, and why. */
#pragma once

#include "source/calls/plan/library.h"

void misses_tell(const struct library *library);

/* Checks the budget, and takes the functions that it drops out of the processes. */
#pragma once

#include "source/calls/calls_state.h"

void thinning_keep_budget(struct calls *calls, uint64_t now_ns);

/* Finds room for a module's stubs, where a jump reaches them. */
#pragma once

#include "kernel/remote.h"
#include "source/calls/plan/plan.h"

/* Returns the address of a new mapping for code, or a negative errno. */
int64_t stub_room_map(const struct remote *remote, const struct plan *plan, uint64_t bias,
		      uint64_t size);

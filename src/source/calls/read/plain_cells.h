/* The recorder's hot loop: plain calls and returns, inside a chunk that has begun. */
#pragma once

#include "source/calls/read/nest_state.h"

/* As nester_take(), but stops at any cell that needs more thought. */
size_t plain_cells_take(struct nester *nester, const struct cell *cells, size_t count, uint8_t lap,
			uint64_t until_ns);

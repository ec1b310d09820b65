/* Where each callee is patched in the processes of one arena, so that it can be unpatched alone. */
#pragma once

#include "base/map.h"
#include "source/calls/library.h"
#include "source/calls/stage.h"

struct diversion {
	uint64_t address;
	uint32_t callee;
	uint8_t size;
	bool is_import;
	uint8_t patched[7], plain[7];
};

struct diversions {
	struct map by_place;
};

/* Stages a write, and remembers it if there is a table and a callee. */
void diversions_write(struct diversions *diversions, struct stage *stage,
		      struct diversion diversion, const uint8_t *bytes);
/* Unpatches the dropped callees in a process that is held. */
int diversions_undo_dropped(const struct diversions *diversions, const struct library *library,
			    const struct remote *remote);
void diversions_free(struct diversions *diversions);

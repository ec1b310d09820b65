/* The names that a JIT gives its code, in the /tmp/perf-PID.map that it keeps adding to. */
#pragma once

#include "symbol/symbol_table.h"

struct jit_map {
	int fd; /* or negative, until the file is there */
	uint64_t read_bytes;
};

/* Adds the lines that are new, and returns whether there were any. A later line replaces an
 * earlier. */
bool jit_map_update(struct jit_map *map, uint32_t pid, struct symbol_table *table);

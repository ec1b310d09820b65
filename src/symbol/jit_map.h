/*
 * The names that a JIT gives its code, in /tmp/perf-PID.map. Some JITs keep adding to that file,
 * and others write all of it on request or when they exit.
 */
#pragma once

#include "symbol/symbol_table.h"

struct jit_map;

/* Make it while the process lives, so that the file can be found after it has ended. */
struct jit_map *jit_map_create(uint32_t pid);
void jit_map_destroy(struct jit_map *map);

/*
 * Adds the lines that are new, and returns whether there were any. A later line replaces an
 * earlier. Unless it is the last time, it does nothing if it looked a moment ago.
 */
bool jit_map_update(struct jit_map *map, struct symbol_table *table, bool is_last);

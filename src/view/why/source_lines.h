/* Where functions are in the source: from the recording, or else from binaries that are still here.
 */
#pragma once

#include "event/catalog.h"
#include "symbol/debug_info.h"

/* Set the catalog, and leave the rest zero. */
struct source_lines {
	const struct catalog *catalog;
	struct map modules; /* by id */
};

/* The file is NULL if it is not known. It is not escaped, and lasts as long as `lines`. */
struct source_line source_lines_find(struct source_lines *lines, uint32_t function);
/* The line at an offset in a function. It leaves out what was inlined from the system's headers. */
struct source_line source_lines_at(struct source_lines *lines, uint32_t function, uint64_t offset);
void source_lines_free(struct source_lines *lines);

/*
 * Checks that a binary is the one that a perf.data was recorded with, before its symbols are used.
 */
#pragma once

#include "import/perf/header.h"

/* Set the first three, and leave the rest zero. */
struct perf_binaries {
	struct perf_header *header;
	struct address_spaces *spaces;
	struct timespec written; /* when the perf.data was */
	struct map checked;
	size_t held_files;
};

/* Takes a record with its header, before the address spaces do. It ignores all but mappings. */
void perf_binaries_check(struct perf_binaries *binaries, struct cursor record);
void perf_binaries_free(struct perf_binaries *binaries);

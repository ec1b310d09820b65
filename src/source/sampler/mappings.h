/* Keeps address spaces up to date from perf's records of mmap, exec, fork and exit. */
#pragma once

#include "pipeline/reorder.h"

#include "source/counters/counters.h"
#include "symbol/address_space.h"

/* All zeroes is closed. */
struct mappings {
	struct address_spaces *spaces;
	int64_t behind_ns; /* the records' clock, against this time namespace's */
	struct counters counters;
	struct counter_rings rings;
	struct reorder queue;
	uint64_t earliest_ns; /* in the queue; or 0 */
	uint64_t lost;
};

int mappings_open(struct mappings *mappings, struct address_spaces *spaces,
		  struct counter_scope scope, bool wants_data);
/* Applies what happened up to a time of the kernel's clock, and no more. */
void mappings_advance(struct mappings *mappings, uint64_t until_ns);
void mappings_close(struct mappings *mappings);

/* Takes a record with its header, from anywhere. It ignores the other types. */
void mappings_apply(struct address_spaces *spaces, struct cursor record);

/* What a record of a mapping says about its file: a build id, or else the rest. */
struct mapped_identity {
	uint64_t device, inode;
	uint32_t generation; /* of the inode; or 0 */
	struct cursor build_id;
};

/* Takes a record with its header. */
struct mapped_identity mappings_identity(struct cursor record);
/* Takes a record with its header. Returns false unless it tells of a mapping. */
bool mappings_read(struct cursor record, uint32_t *pid, struct mapping *mapping);

/* Finds some of a task's chunks. */
#pragma once

#include "event/catalog.h"
#include "store/format.h"

/* The chunks of one task, grouped by kind and class, each group in time order. */
struct task_chunks {
	const struct task *task;
	const struct index_entry *entries;
	size_t count;
	uint64_t first_ns, last_ns;
};

/* Chunks of one kind and class, in time order. */
struct chunk_range {
	const struct index_entry *first, *end;
};

struct chunk_range chunk_range_of(const struct task_chunks *chunks, enum chunk_kind kind,
				  uint32_t class);
/* Those that start at `from_ns` or later, and before `to_ns`. */
struct chunk_range chunk_range_starting(struct chunk_range range, uint64_t from_ns, uint64_t to_ns);
/* Those that reach into a span of time. */
struct chunk_range chunk_range_within(struct chunk_range range, uint64_t from_ns, uint64_t to_ns);
/* The same, with the one before and the one after. */
struct chunk_range chunk_range_around(struct chunk_range range, uint64_t from_ns, uint64_t to_ns);
/* What a track needs to show a span of time. The caller frees the entries. */
struct task_chunks task_chunks_around(const struct task_chunks *chunks, uint64_t from_ns,
				      uint64_t to_ns);

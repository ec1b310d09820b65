/* A summary as bytes, for the file and for passing between threads. docs/format.md has them. */
#pragma once

#include "query/summary/summary.h"

/*
 * `examples` is by id: the one bucket of its durations that keeps its example. If it is NULL, all
 * do.
 */
void summary_encode(struct buffer *out, const struct summary *summary, unsigned topics,
		    const uint32_t *examples);
/* Adds to the summary, of what the bytes hold, the topics given. Returns false if they make no
 * sense. */
bool summary_decode(struct cursor bytes, struct summary *summary, unsigned topics,
		    const struct store_reader *reader);

/* The chunks that hold a recording's summaries. docs/format.md has their bytes. */
#pragma once

#include "query/reading.h"
#include "query/summary/summing.h"
#include "store/chunk_range.h"

enum summary_class {
	/* Of the whole recording, from the smallest. Each may take several chunks. */
	SUMMARY_SUMS,
	SUMMARY_PERCENTILES,
	SUMMARY_TREE,
	SUMMARY_SLOWEST,
	SUMMARY_WHOLE_COUNT,
	SUMMARY_SECTION = 8, /* of some parts of one task */
	SUMMARY_OUTLINE = 16 /* plus its level */
};

enum {
	OUTLINE_LEVELS = 4
};

extern const unsigned summary_class_topics[SUMMARY_WHOLE_COUNT];

struct summing_rules summing_rules_of(const struct reading *reading, unsigned topics);
/* Whether the reading keeps all steps, but for a range of time. */
bool reading_is_unfiltered(const struct reading *reading);

/* What a summary starts with: its topics, and all else that its figures depend on. */
void stored_put_head(struct buffer *out, const struct reading *reading, unsigned topics);
/*
 * Loads the chunks of one summary. Returns its bytes, if they are whole, have the topics, and are
 * what this reading would find. Otherwise the cursor has failed.
 */
struct cursor stored_load(const struct reading *reading, struct store_reader *reader,
			  struct chunk_range chunks, unsigned topics, struct buffer *bytes);
/* Fills an empty summary from one of the whole recording. Returns false if none will do. */
bool stored_load_whole(const struct reading *reading, struct summary *summary, unsigned topics);

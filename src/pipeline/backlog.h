/* The newest chunks of a recording, held in memory until they are saved or grow too old. */
#pragma once

#include "pipeline/pipeline.h"

struct backlog;

struct backlog *backlog_create(struct pipeline *pipeline, size_t most_bytes);
/* A chunk_holder. Names and losses are left for the file. */
bool backlog_hold(struct backlog *backlog, const struct chunk_header *header,
		  const struct buffer *chunk);
/* Whether the chunk that is being written is one of its own. */
bool backlog_is_writing(const struct backlog *backlog);
void backlog_note_exit(struct backlog *backlog, uint32_t tid, uint64_t time_ns);
/* Drops the chunks that end before this. */
void backlog_forget(struct backlog *backlog, uint64_t time_ns);
/*
 * Writes what it has from `from_ns` on. Returns the window, with no reason. That starts where
 * nothing is missing, and ends at `now_ns` or its last event, since readers look for a gap only
 * after that.
 */
struct kept_span backlog_save(struct backlog *backlog, uint64_t from_ns, uint64_t now_ns);
/* Call it before the pipeline is finished. */
void backlog_destroy(struct backlog *backlog);

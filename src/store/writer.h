/*
 * Appends to a recording. The first failed write sticks: later ones are dropped, and the file stays
 * readable up to that point.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "event/event.h"
#include "store/reader.h"

struct store_writer;

/* A file that is already at `path` moves to `path`.old. The path "-" is standard output. */
int store_writer_create(const char *path, struct store_writer **writer, struct error *error);
/* For chunks to follow a finished recording, which `reader` has open. */
int store_writer_extend(const char *path, const struct store_reader *reader,
			struct store_writer **writer, struct error *error);
/* Writes the index and closes. Returns the first failure. */
int store_writer_finish(struct store_writer *writer, struct error *error);
/* Removes the recording, and puts back the one that it replaced. */
void store_writer_discard(struct store_writer *writer);
bool store_writer_failed(const struct store_writer *writer);

/* Where to put the next record of store/names.h. */
struct buffer *store_writer_names(struct store_writer *writer);
/* The event's schema must outlive the writer. */
void store_writer_event(struct store_writer *writer, const struct event *event);
/* Writes a chunk, after the names that it may use. `noise` is a tail that has few repeats. */
void store_writer_chunk(struct store_writer *writer, struct chunk_header header,
			const struct buffer *payload, const struct buffer *noise);
/* Writes the names and events that are buffered. */
void store_writer_flush(struct store_writer *writer);

/* A holder is offered each sealed chunk. It returns whether it took a copy to put in later. */
typedef bool chunk_holder(void *context, const struct chunk_header *header,
			  const struct buffer *chunk);
void store_writer_hold(struct store_writer *writer, chunk_holder *holder, void *context);
void store_writer_put_held(struct store_writer *writer, const void *chunk);

/* Whether the names and properties from now on are written again in each later file. */
void store_writer_repeat_names(struct store_writer *writer, bool repeats);
bool store_writer_can_rotate(const struct store_writer *writer);
/* Finishes the file and starts another, as store_output_rotate() tells. */
void store_writer_rotate(struct store_writer *writer, uint32_t keep);
/* For a file that is read once and removed: it is larger, and faster at both ends. */
void store_writer_spare_time(struct store_writer *writer);

uint32_t store_writer_schema_count(const struct store_writer *writer);
uint64_t store_writer_bytes(const struct store_writer *writer);

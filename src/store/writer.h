/*
 * Appends to a recording. The first failed write sticks: later ones are dropped, and the file stays
 * readable up to that point.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "event/catalog.h"
#include "event/loss_totals.h"
#include "store/format.h"

struct store_writer;

/* A file that is already at `path` moves to `path`.old. The path "-" is standard output. */
int store_writer_create(const char *path, struct store_writer **writer, struct error *error);

/* A writer with no file, for a live view. It passes each event on, and keeps the names. */
typedef void event_listener(void *context, const struct event *event);
struct store_writer *store_writer_listen(event_listener *listener, void *context);
/* Has it pass on the chunks of calls too. The payload is in two parts. */
typedef void chunk_listener(void *context, const struct chunk_header *header,
			    const struct buffer *payload, const struct buffer *noise);
void store_writer_listen_to_calls(struct store_writer *writer, chunk_listener *listener);
/*
 * Has a writer with a file pass its events on too. The holder is offered each sealed chunk, and
 * returns whether it took a copy, which it may put in the file later.
 */
typedef bool chunk_holder(void *context, const struct chunk_header *header,
			  const struct buffer *chunk);
void store_writer_overhear(struct store_writer *writer, event_listener *listener,
			   chunk_holder *holder, void *context);
void store_writer_put_held(struct store_writer *writer, const void *chunk);
/* Whether the names and properties from now on are written again in each later file. */
void store_writer_repeat_names(struct store_writer *writer, bool repeats);
bool store_writer_can_rotate(const struct store_writer *writer);
/* Finishes the file and starts another, as store_output_rotate() tells. */
void store_writer_rotate(struct store_writer *writer, uint32_t keep);
/* For a file that is read once and removed: it is larger, and faster at both ends. */
void store_writer_spare_time(struct store_writer *writer);
/* The tasks told so far; with a listener, also the properties, modules and functions. */
struct catalog *store_writer_catalog(struct store_writer *writer);

/* Writes the index and closes. Returns the first failure. */
int store_writer_finish(struct store_writer *writer, struct error *error);

/* Removes the recording, and puts back the one that it replaced. */
void store_writer_discard(struct store_writer *writer);

bool store_writer_failed(const struct store_writer *writer);

void store_writer_property(struct store_writer *writer, const char *key, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* These two return the new id. */
uint32_t store_writer_module(struct store_writer *writer, const struct module *module);
uint32_t store_writer_function(struct store_writer *writer, const struct function *function);

/* Replaces what was told of a function, also for the events that are already written. */
void store_writer_rename_function(struct store_writer *writer, uint32_t id,
				  const struct function *function);

/* A task may be told again. A parent of 0 or an empty name keeps what was known. */
void store_writer_task(struct store_writer *writer, const struct task *task);
void store_writer_tally(struct store_writer *writer, const struct patch_tally *tally);
void store_writer_skip(struct store_writer *writer, const struct patch_skip *skip);

/* A copy of a schema, with its strings, that lasts as long as the writer. */
struct schema *store_writer_keep_schema(struct store_writer *writer, const struct schema *schema);
/* The same, made once for each key of the caller's map. */
const struct schema *store_writer_keep_schema_once(struct store_writer *writer, struct map *kept,
						   uint64_t key, const struct schema *schema);
/* The event's schema must outlive the writer. */
void store_writer_event(struct store_writer *writer, const struct event *event);

/* Writes the names and events that are buffered. */
void store_writer_flush(struct store_writer *writer);

/* Writes a chunk, after the names that it may use. `noise` is a tail that has few repeats. */
void store_writer_chunk(struct store_writer *writer, struct chunk_header header,
			const struct buffer *payload, const struct buffer *noise);

/* A number from 0 that it has not given before. */
uint32_t store_writer_serial(struct store_writer *writer);
/* For a file that does not keep all events: records how many there were. */
void store_writer_tell_counts(struct store_writer *writer);
/* How many schemas, events and bytes it has had. */
uint32_t store_writer_schema_count(const struct store_writer *writer);
uint64_t store_writer_event_count(const struct store_writer *writer);
uint64_t store_writer_bytes(const struct store_writer *writer);

/* The losses written so far, for a notice at the end. */
const struct loss_totals *store_writer_losses(const struct store_writer *writer);

/*
 * What every source writes to. It numbers the names, counts the events and the losses, and hands
 * them on: to a file, to a listener, or to both. sink.h filters in front of it, and feed.h puts
 * events in order behind it.
 */
#pragma once

#include "event/catalog.h"
#include "event/loss_totals.h"
#include "store/writer.h"

struct pipeline;

typedef void event_listener(void *context, const struct event *event);
/* For the chunks of calls. The payload is in two parts. */
typedef void chunk_listener(void *context, const struct chunk_header *header,
			    const struct buffer *payload, const struct buffer *noise);

/* To a file, as store_writer_create() takes it. */
int pipeline_create_file(const char *path, struct pipeline **pipeline, struct error *error);
/* To a listener alone, for a live view. */
struct pipeline *pipeline_create_live(event_listener *listener, void *context);
/* Sets or replaces the listeners. Each may be NULL. */
void pipeline_listen(struct pipeline *pipeline, event_listener *of_events, chunk_listener *of_calls,
		     void *context);
/* These two end the file as the store's writer does, and free the pipeline. */
int pipeline_finish(struct pipeline *pipeline, struct error *error);
void pipeline_discard(struct pipeline *pipeline);

/* Or NULL. */
struct store_writer *pipeline_file(const struct pipeline *pipeline);
bool pipeline_failed(const struct pipeline *pipeline);
/* The tasks told so far; with a listener, also the properties, modules and functions. */
struct catalog *pipeline_catalog(struct pipeline *pipeline);

void pipeline_property(struct pipeline *pipeline, const char *key, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* These two return the new id. */
uint32_t pipeline_module(struct pipeline *pipeline, const struct module *module);
uint32_t pipeline_function(struct pipeline *pipeline, const struct function *function);
/* Replaces what was told of a function, also for the events that are already written. */
void pipeline_rename_function(struct pipeline *pipeline, uint32_t id,
			      const struct function *function);
/* A task may be told again. A parent of 0 or an empty name keeps what was known. */
void pipeline_task(struct pipeline *pipeline, const struct task *task);
/* The same, for a name that it took at a known time, or for an exec. */
void pipeline_task_change(struct pipeline *pipeline, const struct task *task, uint64_t time_ns,
			  bool is_exec);
void pipeline_tally(struct pipeline *pipeline, const struct patch_tally *tally);
void pipeline_skip(struct pipeline *pipeline, const struct patch_skip *skip);

/* A copy of a schema, with its strings, that lasts as long as the pipeline. */
struct schema *pipeline_keep_schema(struct pipeline *pipeline, const struct schema *schema);
/* The same, made once for each key of the caller's map. */
const struct schema *pipeline_keep_schema_once(struct pipeline *pipeline, struct map *kept,
					       uint64_t key, const struct schema *schema);
/* The event's schema must outlive the pipeline. */
void pipeline_event(struct pipeline *pipeline, const struct event *event);
/* Calls come in whole chunks, which call_encoder.h builds. */
void pipeline_chunk(struct pipeline *pipeline, struct chunk_header header,
		    const struct buffer *payload, const struct buffer *noise);
void pipeline_flush(struct pipeline *pipeline);

/* A number from 0 that it has not given before. */
uint32_t pipeline_serial(struct pipeline *pipeline);
/* For a file that does not keep all events: records how many there were. */
void pipeline_tell_counts(struct pipeline *pipeline);
uint64_t pipeline_event_count(const struct pipeline *pipeline);
const struct loss_totals *pipeline_losses(const struct pipeline *pipeline);

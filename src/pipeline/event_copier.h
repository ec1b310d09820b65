/* Copies events into a pipeline, with the names that they use. Their ids and times move. */
#pragma once

#include "pipeline/pipeline.h"

/* Set the first four, and leave the rest zero. */
struct event_copier {
	const struct catalog *from;
	struct pipeline *pipeline;
	uint32_t id_base; /* is added to the ids of tasks */
	int64_t offset_ns;
	struct map modules, functions, schemas;
	struct buffer stack;
};

/* Each tells the pipeline, if it has not yet, and returns the new id. */
uint32_t event_copier_module(struct event_copier *copier, uint32_t id);
uint32_t event_copier_function(struct event_copier *copier, uint32_t id);
uint32_t event_copier_task(struct event_copier *copier, uint32_t tid);

/* A copy that is made once for each key. The caller may add to a new one. */
struct schema *event_copier_schema(struct event_copier *copier, uint64_t key,
				   const struct schema *schema, bool *is_new);
/* Moves all but the schema. The stack lasts until the next event. */
void event_copier_event(struct event_copier *copier, struct event *event);
void event_copier_free(struct event_copier *copier);

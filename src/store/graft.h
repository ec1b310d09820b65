/* Copies events into a writer, with the names that they use. Their ids and times move. */
#pragma once

#include "store/writer.h"

/* Set the first four, and leave the rest zero. */
struct graft {
	const struct catalog *from;
	struct store_writer *writer;
	uint32_t id_base; /* is added to the ids of tasks */
	int64_t offset_ns;
	struct map modules, functions, schemas;
	struct buffer stack;
};

/* Each tells the writer, if it has not yet, and returns the new id. */
uint32_t graft_module(struct graft *graft, uint32_t id);
uint32_t graft_function(struct graft *graft, uint32_t id);
uint32_t graft_task(struct graft *graft, uint32_t tid);

/* A copy that is made once for each key. The caller may add to a new one. */
struct schema *graft_schema(struct graft *graft, uint64_t key, const struct schema *schema,
			    bool *is_new);
/* Moves all but the schema. The stack lasts until the next event. */
void graft_event(struct graft *graft, struct event *event);
void graft_free(struct graft *graft);

/* The records of a names chunk, in both directions. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "event/catalog.h"

void names_put_property(struct buffer *out, const struct property *property);
void names_put_module(struct buffer *out, uint32_t id, const struct module *module);
void names_put_function(struct buffer *out, uint32_t id, const struct function *function);
void names_put_schema(struct buffer *out, uint32_t id, const struct schema *schema);
void names_put_task(struct buffer *out, const struct task *task);
void names_put_change(struct buffer *out, const struct task_change *change);
void names_put_tally(struct buffer *out, const struct patch_tally *tally);
void names_put_skip(struct buffer *out, const struct patch_skip *skip);

/* Adds a chunk's records to the catalog. Returns false if one is malformed. */
bool names_read(struct cursor chunk, struct catalog *catalog);

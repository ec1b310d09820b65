/*
 * A task's timeline at some resolution. A frame or a state that lasts that long is a block by
 * itself. Shorter ones that lie close together make one block.
 */
#pragma once

#include "base/buffer.h"
#include "event/catalog.h"
#include "event/step.h"

enum {
	OUTLINE_COLUMNS = 1024,
	/* The first row has the time off the CPU. The rest are the depths of frames and spans. */
	OUTLINE_ROW_LIMIT = 1 + 256
};

/* The ids in the first row. */
enum outline_state {
	OUTLINE_SLEEPING,
	OUTLINE_BLOCKED, /* and cannot be interrupted */
	OUTLINE_RUNNABLE,
	OUTLINE_STATE_COUNT
};

struct block {
	uint64_t start_ns, end_ns;
	uint64_t count, longest_ns;
	uint32_t id; /* of the longest; functions first, then schemas */
};

struct outline_row {
	struct block *items;
	size_t count, capacity;
};

struct outline {
	uint64_t from_ns, to_ns, resolution_ns;
	ARRAY(struct outline_row) rows;
};

void outline_init(struct outline *outline, uint64_t from_ns, uint64_t to_ns, uint64_t columns);
void outline_free(struct outline *outline);
/* Adds the row, and those before it, if they are missing. */
struct outline_row *outline_row_at(struct outline *outline, size_t row);

/*
 * A row's blocks must come in order. One that begins before the last has ended goes on with that
 * one's last frame. What lies outside the outline's time is left out, and ends are cut to it.
 */
void outline_add(struct outline *outline, size_t row, struct block block);
void outline_take(struct outline *outline, const struct batch *batch,
		  const struct catalog *catalog);
void outline_join(struct outline *outline, const struct outline *later);
/* Makes it coarser, until it has at most so many blocks or a few in each row. */
void outline_limit(struct outline *outline, size_t blocks);
size_t outline_size(const struct outline *outline);

void outline_encode(struct buffer *out, const struct outline *outline);
/* The outline must be empty, and have its time. Returns false if the bytes make no sense. */
bool outline_decode(struct cursor bytes, struct outline *outline, const struct catalog *catalog);

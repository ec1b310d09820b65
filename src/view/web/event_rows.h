/* The rows of a task's timeline that its events give: requests, disks, samples and the like. */
#pragma once

#include "query/reading.h"
#include "query/summary/outline.h"

enum lane_kind {
	LANE_LOSSES,
	LANE_REQUESTS,
	LANE_FRAMES, /* the caller fills this one */
	LANE_UPSTREAMS,
	LANE_DISKS,
	LANE_MARKS,
	LANE_SAMPLES,
	LANE_COUNT
};

/* The least and the most of a counter in one column. */
struct counter_point {
	uint64_t time_ns;
	int64_t least, most; /* in thousandths */
};

struct counter_row {
	char *title, *unit;
	ARRAY(struct counter_point) points;
};

struct task_rows {
	struct outline lanes[LANE_COUNT];
	bool has_states;
	ARRAY(struct counter_row *) counters;
	struct map counters_by_key;
	ARRAY(char *) texts; /* of the blocks of losses and disks, by their ids */
	struct map texts_by_hash;
};

/* The lanes must have their time and resolution. */
void event_rows_find(struct task_rows *rows, struct store_reader *reader,
		     const struct task_chunks *chunks);
void task_rows_free(struct task_rows *rows);

static inline bool lane_has_texts(enum lane_kind lane)
{
	return lane == LANE_LOSSES || lane == LANE_DISKS;
}

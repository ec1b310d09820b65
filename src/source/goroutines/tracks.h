/* The task that stands for each goroutine. Its waits and its calls come from two sources. */
#pragma once

#include "base/map.h"
#include "pipeline/pipeline.h"

enum {
	GOROUTINE_TRACK_LIMIT = 500000
};

struct goroutine_track {
	uint32_t tid;
	bool has_waits;
	uint64_t end_ns; /* of those; or 0 */
};

/* All zeroes is empty. */
struct goroutine_tracks {
	struct map by_id; /* those that have ended stay, for their last samples */
	uint32_t count;
};

/* The latest; or NULL. */
struct goroutine_track *goroutine_tracks_find(const struct goroutine_tracks *tracks, uint32_t pid,
					      uint64_t id);
struct goroutine_track *goroutine_tracks_add(struct goroutine_tracks *tracks,
					     struct pipeline *pipeline, uint32_t pid, uint64_t id);
void goroutine_tracks_free(struct goroutine_tracks *tracks);

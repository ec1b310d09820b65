#include "source/goroutines/tracks.h"

#include <inttypes.h>

#include "base/text.h"
#include "event/goroutine.h"

static uint64_t key_of(uint32_t pid, uint64_t id)
{
	return (uint64_t)pid << 32 | (uint32_t)id;
}

struct goroutine_track *goroutine_tracks_find(const struct goroutine_tracks *tracks, uint32_t pid,
					      uint64_t id)
{
	return map_get(&tracks->by_id, key_of(pid, id));
}

struct goroutine_track *goroutine_tracks_add(struct goroutine_tracks *tracks,
					     struct pipeline *pipeline, uint32_t pid, uint64_t id)
{
	struct goroutine_track *track = map_ensure(&tracks->by_id, key_of(pid, id), sizeof(*track));
	SCOPED char *name = string_format(GOROUTINE_PREFIX "%" PRIu64, id);

	*track = (struct goroutine_track){ FIRST_GOROUTINE_TID + ++tracks->count };
	pipeline_task(pipeline, &(struct task){ track->tid, pid, 0, name });
	return track;
}

void goroutine_tracks_free(struct goroutine_tracks *tracks)
{
	map_free(&tracks->by_id, free);
}

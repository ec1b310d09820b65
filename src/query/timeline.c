#include "query/timeline.h"

struct lane {
	struct track *track;
	struct batch batch;
	size_t next, task_index;
};

struct timeline {
	struct reading *reading;
	const struct task_chunks *tasks;
	size_t task_count, opened;
	ARRAY(struct lane *) heap; /* by the time of the next step */
	struct lane *current;	   /* out of the heap */
};

static uint64_t time_of(const struct lane *lane)
{
	return lane->batch.steps[lane->next].time_ns;
}

static void heap_push(struct timeline *timeline, struct lane *lane)
{
	size_t at = timeline->heap.count;

	ARRAY_PUSH(timeline->heap, lane);
	for (struct lane **heap = timeline->heap.items;
	     at && time_of(heap[(at - 1) / 2]) > time_of(lane); at = (at - 1) / 2) {
		heap[at] = heap[(at - 1) / 2];
		heap[(at - 1) / 2] = lane;
	}
}

static struct lane *heap_pop(struct timeline *timeline)
{
	struct lane **heap = timeline->heap.items, *first = heap[0],
		    *moved = heap[--timeline->heap.count];
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < timeline->heap.count; at = child) {
		child += child + 1 < timeline->heap.count &&
			 time_of(heap[child + 1]) < time_of(heap[child]);
		if (time_of(heap[child]) >= time_of(moved))
			break;
		heap[at] = heap[child];
	}
	heap[at] = moved;
	return first;
}

static void close_lane(struct lane *lane)
{
	if (lane)
		track_close(lane->track);
	free(lane);
}

/* Returns the lane, or closes it if it has no more steps. */
static struct lane *refill(struct lane *lane)
{
	if (lane->next < lane->batch.count)
		return lane;
	lane->next = 0;
	if (track_next(lane->track, &lane->batch))
		return lane;
	close_lane(lane);
	return NULL;
}

struct timeline *timeline_open(struct reading *reading)
{
	struct timeline *timeline = memory_zeroed(1, sizeof(*timeline));

	timeline->reading = reading;
	timeline->tasks = store_reader_tasks(reading->reader, &timeline->task_count);
	return timeline;
}

static uint64_t unopened_ns(const struct timeline *timeline)
{
	return timeline->opened < timeline->task_count ? timeline->tasks[timeline->opened].first_ns
						       : UINT64_MAX;
}

static uint64_t others_ns(const struct timeline *timeline)
{
	return MIN(unopened_ns(timeline),
		   timeline->heap.count ? time_of(timeline->heap.items[0]) : UINT64_MAX);
}

static struct lane *earliest(struct timeline *timeline)
{
	while (timeline->opened < timeline->task_count &&
	       unopened_ns(timeline) == others_ns(timeline)) {
		struct lane *lane = memory_zeroed(1, sizeof(*lane));

		lane->task_index = timeline->opened++;
		lane->track = reading_track(timeline->reading, &timeline->tasks[lane->task_index]);
		if ((lane = refill(lane)))
			heap_push(timeline, lane);
	}
	return timeline->heap.count ? heap_pop(timeline) : NULL;
}

bool timeline_next(struct timeline *timeline, struct run *run)
{
	struct lane *lane = timeline->current ? refill(timeline->current) : NULL;

	if (lane && time_of(lane) > others_ns(timeline)) {
		heap_push(timeline, lane);
		lane = NULL;
	}
	if (!(timeline->current = lane = lane ? lane : earliest(timeline)))
		return false;

	const uint64_t until_ns = others_ns(timeline);
	const struct step *first = &lane->batch.steps[lane->next++];

	if (lane->batch.steps[lane->batch.count - 1].time_ns <= until_ns)
		lane->next = lane->batch.count;
	while (lane->next < lane->batch.count && time_of(lane) <= until_ns)
		lane->next++;
	*run = (struct run){ timeline->tasks[lane->task_index].task, lane->task_index, &lane->batch,
			     first, lane->batch.steps + lane->next };
	return true;
}

void timeline_close(struct timeline *timeline)
{
	close_lane(timeline->current);
	ARRAY_EACH(lane, timeline->heap)
		close_lane(*lane);
	free(timeline->heap.items);
	free(timeline);
}

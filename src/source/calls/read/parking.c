#include "source/calls/read/parking.h"

/* Past this many, all are forgotten. Their calls then start again from an empty stack. */
enum {
	PARKED_LIMIT = 1 << 17
};

struct frames *frames_copy(const struct frame *frames, size_t count)
{
	struct frames *copy = memory_zeroed(1, sizeof(*copy));

	copy->frames.items = memory_copy(frames, count * sizeof(*frames));
	copy->frames.count = copy->frames.capacity = count;
	return copy;
}

void frames_free(void *pointer)
{
	struct frames *frames = pointer;

	if (frames)
		free(frames->frames.items);
	free(frames);
}

static void forget_all(struct family *family)
{
	map_free(&family->parked_by_slot, frames_free);
	map_free(&family->parked_by_area, NULL);
}

void family_free(void *pointer)
{
	struct family *family = pointer;

	forget_all(family);
	free(family->nesters.items);
	free(family);
}

struct frames *parking_take(struct family *family, uint64_t slot)
{
	struct frames *frames = map_remove(&family->parked_by_slot, slot);

	if (frames && map_get(&family->parked_by_area, slot / PARKING_NEAR_BYTES) == frames)
		map_remove(&family->parked_by_area, slot / PARKING_NEAR_BYTES);
	return frames;
}

bool parking_has_stack(const struct family *family, uint64_t slot)
{
	const struct frames *frames = map_get(&family->parked_by_slot, slot);

	return frames && map_get(&family->parked_by_area, slot / PARKING_NEAR_BYTES) == frames;
}

void parking_add(struct family *family, const struct frame *frames, size_t count, bool is_switch)
{
	const uint64_t slot = frames[count - 1].slot;
	struct frames *copy = frames_copy(frames, count);

	if (family->parked_by_slot.count >= PARKED_LIMIT)
		forget_all(family);
	frames_free(parking_take(family, slot));
	map_put(&family->parked_by_slot, slot, copy);
	if (is_switch)
		map_put(&family->parked_by_area, slot / PARKING_NEAR_BYTES, copy);
}

struct frames *parking_take_near(struct family *family, uint64_t slot)
{
	for (uint64_t area = slot / PARKING_NEAR_BYTES; area <= slot / PARKING_NEAR_BYTES + 1;
	     area++) {
		const struct frames *frames = map_get(&family->parked_by_area, area);
		const struct frame *top =
			frames ? &frames->frames.items[frames->frames.count - 1] : NULL;

		/* A stack that waits in a traced switch resumes by returning from it. */
		if (top && top->slot - slot - 1 < PARKING_NEAR_BYTES &&
		    !(top->traits & TRAIT_SWITCHES_STACK))
			return parking_take(family, top->slot);
	}
	return NULL;
}

/* Frames that were left without a return, kept in case their stack runs again. */
#pragma once

#include <stdbool.h>

#include "base/map.h"
#include "base/memory.h"
#include "source/calls/plan/plan.h"

enum {
	PARKING_NEAR_BYTES = RT_NEAR_BYTES
};

/* Whether a frame's end will be seen. */
enum frame_ending {
	ENDING_SEEN,
	ENDING_LOOSE,  /* no stub watches its return address, so only at one of its own returns */
	ENDING_GONE,   /* it is loose, and has left for code that is not traced */
	ENDING_ABROAD, /* and that code is in another module */
};

struct frame {
	uint64_t slot;
	uint64_t jump_slot; /* of its latest call to setjmp, which may return again */
	uint64_t start_ns;
	uint32_t callee;
	uint8_t traits;
	bool is_signal_handler; /* so the frames below may be on another stack */
	uint8_t ending;		/* an enum frame_ending */
	union {
		bool is_found;	   /* at an attach, so it is not known whether it is loose */
		bool has_readings; /* of a language's frame: those of its entry have been taken */
	};
	uint64_t library_ns; /* the nester's, at its start; only a budget needs it */
};

/* A language's frame has its depth in the place of a jump's slot. */
static inline bool frame_is_of_language(const struct frame *frame)
{
	return frame->jump_slot & RT_SLOT_IS_DEPTH;
}

static inline uint32_t frame_language_depth(const struct frame *frame)
{
	return (uint32_t)frame->jump_slot;
}

struct frames {
	ARRAY(struct frame) frames;
};

struct nester;

/* The threads of one process. */
struct family {
	ARRAY(struct nester *) nesters;
	struct map parked_by_slot, parked_by_area;
	struct map goroutines; /* by id; see goroutine_calls.h */
};

struct frames *frames_copy(const struct frame *frames, size_t count);
void frames_free(void *frames);
void family_free(void *family);

/* `is_switch` says that they are surely a whole stack, and were not just abandoned. */
void parking_add(struct family *family, const struct frame *frames, size_t count, bool is_switch);

/* Takes the frames whose innermost one has this slot, or returns NULL. */
struct frames *parking_take(struct family *family, uint64_t slot);

/* Whether those were surely a whole stack. */
bool parking_has_stack(const struct family *family, uint64_t slot);

/* Takes the stack that a new frame at this slot would continue, or returns NULL. */
struct frames *parking_take_near(struct family *family, uint64_t slot);

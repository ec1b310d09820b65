/* Keeps each walk of a language's frames until its event comes, and then names the frames. */
#pragma once

#include <pthread.h>

#include "bpf/walk_records.h"
#include "kernel/bpf_ring.h"
#include "language/language.h"
#include "pipeline/pipeline.h"
#include "source/languages/places.h"

struct named_frame {
	uint32_t function, anchor; /* the second is as in struct walked_frame */
};

struct named_walk {
	const struct language *language;
	uint32_t flags, other_tid;	  /* as in struct walk_head */
	ARRAY(struct named_frame) frames; /* innermost first */
	const char *innermost_name;	  /* of a JIT's; or NULL */
	/* In their place, for a language with the machine's code. */
	ARRAY(uint64_t) returns;
	ARRAY(uint32_t) frame_pointers; /* the low half of the one that led to each */
};

/* Set the first two, and leave the rest zero. */
struct walks {
	struct pipeline *pipeline;
	int64_t clock_offset_ns; /* of the recorder's time namespace */
	struct bpf_ring ring;
	bool has_started;
	/* A JIT's places must be read soon, even while the recorder is busy with a large file. */
	pthread_t reader;
	pthread_mutex_t lock; /* of the ring, the queues, the codes and the places */
	bool has_reader;
	uint32_t is_stopped;
	struct map queues;	 /* by kind and task */
	struct map codes;	 /* by key */
	struct map ids, modules; /* by the hashes of a function and a line; and of a file */
	uint32_t collector_id, cut_id, unknown_id;
	struct places places;
	struct named_walk taken;
	struct buffer stack;
};

/* Takes the ring. It may be called on any thread. */
void walks_start(struct walks *walks, struct bpf_ring ring);
bool walks_have_started(const struct walks *walks);
void walks_read(struct walks *walks);
/*
 * The task's first walk that overlaps that time; or NULL. Those before it are dropped. It lasts
 * until the next call. `walks` may be NULL.
 */
const struct named_walk *walks_take(struct walks *walks, enum walk_kind kind, uint32_t tid,
				    uint64_t from_ns, uint64_t to_ns);
/* The frames of the walk that was taken last, as an event's stack. */
struct value walks_stack(struct walks *walks);
/* Those from the frame that the pointer is of; or all, if they are on another stack. */
struct cursor named_walk_returns(const struct named_walk *walk, uint64_t frame_pointer);
void walks_stop(struct walks *walks);
void walks_free(struct walks *walks);

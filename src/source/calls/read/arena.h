/* The recorder's side of an arena: finds the rings of new threads, reads them, and frees them. */
#pragma once

#include "source/calls/read/allowance.h"
#include "source/calls/read/arena_file.h"
#include "source/calls/read/nester.h"
#include "source/calls/read/ring.h"

struct arena {
	int fd;
	uint64_t inode;
	struct rt_control *control;
	struct nest_context nesting;
	struct tick_clock *clock;
	struct ring *by_index[RT_RING_COUNT];
	ARRAY(struct ring *) rings;
	struct map families;	  /* by pid */
	struct map early_nesters; /* by tid: they hold the frames found at attach */
	struct allowance allowance;
	pid_t first_pid;
	size_t rings_after_sweep;

	uint32_t ring_count, doorbell_seen;
	bool is_configured, silences_profiling;
};

/* Takes the descriptor. */
int arena_create(int fd, pid_t pid, const struct nest_context *nesting, struct tick_clock *clock,
		 struct arena **arena);

/* Tells the runtime to stop, reads what is left, and frees the arena. */
void arena_destroy(struct arena *arena);

/* Finds the rings of new threads. */
void arena_adopt_rings(struct arena *arena);
/* Reads what was written up to a time. Returns the greatest number of bytes that one ring gave. */
uint64_t arena_drain(struct arena *arena, uint64_t until_ns);

/* Frees the rings of threads that have ended. With `flush`, also writes out what is buffered. */
void arena_sweep(struct arena *arena, bool flush);
bool arena_wants_sweep(const struct arena *arena);

bool arena_is_mapped_by(const struct arena *arena, pid_t pid);
/* The process has left this arena by an exec. */
void arena_end_process(struct arena *arena, pid_t pid, uint64_t time_ns);

/* The nester that a thread's ring will feed, made ahead of it. */
struct nester *arena_early_nester(struct arena *arena, pid_t pid, pid_t tid);

/* Whether any process still maps the arena. */
bool arena_has_writers(const struct arena *arena);
void arena_list_processes(const struct arena *arena, struct pid_list *list);

/* The entry for set_robust_list. The owner word lies ARENA_ROBUST_OFFSET bytes after it. */
void **arena_robust_entry(const struct arena *arena);
#define ARENA_ROBUST_OFFSET ((long)sizeof(void *))

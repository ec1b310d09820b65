/*
 * Waits for runtimes that can be read only once they have started. Each gets a thread, since the
 * recorder is just then busy with the symbols of that runtime.
 */
#pragma once

#include "language/language.h"

struct starting_runtime {
	uint32_t pid;
	uint64_t bias;
	struct language_runtime runtime;
	const char *path;
};

/* Set the first two, and leave the rest zero. */
struct starting {
	/* It may be called on any thread. The runtime may have turned out not to be known. */
	void (*has_started)(void *context, const struct starting_runtime *one);
	void *context;
	ARRAY(struct runtime_wait *) waits;
	uint32_t is_stopped;
};

/* Returns true if it has started already, and then completes it in place. */
bool starting_add(struct starting *all, struct starting_runtime *one);
/* No call comes after it. */
void starting_stop(struct starting *all);

/* Keeps, of many names, the few that are nearest to one that was not found. */
#pragma once

#include <stddef.h>

enum {
	NEAREST_LIMIT = 3
};

/* Set `wanted`, and leave the rest zero. */
struct nearest {
	const char *wanted;
	struct {
		char *name;
		size_t distance;
	} best[NEAREST_LIMIT];
};

void nearest_offer(struct nearest *nearest, const char *name);
/* "the nearest is a" or "the nearest are a, b", escaped. It frees the names. Free the result. */
char *nearest_finish(struct nearest *nearest);

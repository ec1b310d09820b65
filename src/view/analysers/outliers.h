/* Prints the pairs of multi-trace that are too slow or too fast, with what happened between their
 * ends. */
#pragma once

#include "decode/event_subjects.h"
#include "view/analysers/analysis.h"

/* A hit that has its own copy of the event. */
struct kept_hit {
	struct event *event;
	const struct selected *selected;
	uint64_t time_ns, serial, key;
};

struct outlier {
	struct kept_hit ends[2];
};

/* All zeroes is empty. */
struct outliers {
	struct kept_hit *window; /* a ring of the latest events */
	uint64_t window_count;
	ARRAY(struct outlier) waiting; /* for the events after their ends */
	struct map matchers;
};

struct kept_hit kept_hit_of(const struct hit *hit, uint64_t key);
/* For --detail, give it every event. */
void outliers_note(struct outliers *outliers, struct analysis *analysis, const struct hit *hit,
		   uint64_t key);
/* Takes both events. */
void outliers_add(struct outliers *outliers, struct analysis *analysis, struct outlier outlier);
/* Prints those that wait for no later time. */
void outliers_flush(struct outliers *outliers, struct analysis *analysis, uint64_t now_ns);
void outliers_free(struct outliers *outliers);

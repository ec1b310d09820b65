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
	bool has_news; /* there was one since the last report */
};

struct kept_hit kept_hit_of(const struct hit *hit, uint64_t key);
/* For --detail, give it every event. */
void outliers_note(struct outliers *outliers, struct analysis *analysis, const struct hit *hit,
		   uint64_t key);
/* Returns the delay of a pair. If that makes it an outlier, it takes the opener's event. */
uint64_t outliers_judge(struct outliers *outliers, struct analysis *analysis,
			struct kept_hit *opener, const struct hit *closer);
/* Prints those that wait for no later time. Returns whether the rows are to be shown too. */
bool outliers_report(struct outliers *outliers, struct analysis *analysis, bool is_last);
void outliers_free(struct outliers *outliers);

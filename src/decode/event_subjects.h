/* Which CPUs and tasks an event concerns, by its fields. The scheduler's events have their own
 * rules. */
#pragma once

#include "base/map.h"
#include "event/event.h"

enum movement {
	MOVES_NOTHING,
	MOVES_WAKING,
	MOVES_WOKEN,
	MOVES_MIGRATED,
	MOVES_SWITCHED
};

struct event_subjects {
	enum movement movement;
	int64_t cpus[3];  /* where it happened, where its task goes, and where that was; or
			     EVENT_NO_CPU */
	int64_t tasks[3]; /* the one that ran, the one that it tells of or that runs next, and the
			     one that a switch ends; or -1 */
	struct value ended_name;
};

/* The map keeps what is found out about each schema. Free its values. */
struct event_subjects event_subjects_of(struct map *matchers, const struct event *event);
/* The same movement, found more quickly. */
enum movement event_movement_of(struct map *matchers, const struct event *event);

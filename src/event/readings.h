/* The events of the read= trigger and of -W, with uftrace's names. */
#pragma once

#include "event/event.h"

enum reading_kind {
	READING_MEMORY,
	READING_FAULTS,
	READING_CYCLES,
	READING_CACHE,
	READING_BRANCHES,
	READING_COUNT
};
enum {
	READING_FIELD_LIMIT = 3
};

/* What is read at an entry, and then how that has changed at the return. */
extern const struct schema schema_readings[READING_COUNT][2];
extern const struct schema schema_watch_cpu;
/* Its one field takes the variable's name and type. */
extern const struct schema schema_watch_variable;

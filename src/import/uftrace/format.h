/*
 * The layout of a uftrace.data. Each task has a file of 16-byte records: a time, and then a word
 * that holds a type in 2 bits, 1 bit that says that data follows, a magic number in 3, a depth in
 * 10 and an address in 48. Version 3 has a magic number of 4 bits, which comes to the same.
 */
#pragma once

#include <stddef.h>

#include <string.h>

#include "event/readings.h"

#define UFTRACE_MAGIC "Ftrace!"

enum {
	UFTRACE_ENTRY,
	UFTRACE_EXIT,
	UFTRACE_LOST,
	UFTRACE_EVENT
};

enum {
	UFTRACE_HEADER_BYTES = 40,
	UFTRACE_HAS_DATA = 4,
	UFTRACE_RECORD_MAGIC = 5 << 3,
	UFTRACE_DEPTH_LIMIT = 1024,
	UFTRACE_FIRST_BUILTIN_EVENT = 100001,
	UFTRACE_FIRST_USER_EVENT = 1000000,
};

enum uftrace_feature {
	FEATURE_LIBRARY_CALLS = 1 << 0,
	FEATURE_SESSIONS = 1 << 1,
	FEATURE_KERNEL = 1 << 2,
	FEATURE_ARGUMENTS = 1 << 3,
	FEATURE_RESULTS = 1 << 4,
	FEATURE_RELATIVE_SYMBOLS = 1 << 5,
	FEATURE_MAX_STACK = 1 << 6,
	FEATURE_EVENTS = 1 << 7,
	FEATURE_PERF_EVENTS = 1 << 8,
	FEATURE_AUTO_ARGUMENTS = 1 << 9,
	FEATURE_DEBUG_INFO = 1 << 10,
};

#define UFTRACE_VARIABLE_EVENT (UFTRACE_FIRST_BUILTIN_EVENT + 2 * READING_COUNT + 1)

/* NULL if the id is not that of a built-in event. */
static inline const struct schema *uftrace_builtin_event(uint64_t id)
{
	const uint64_t index = id - UFTRACE_FIRST_BUILTIN_EVENT;

	if (index < 4)
		return &schema_readings[index % 2][index / 2];
	if (index < 2 * READING_COUNT)
		return &schema_readings[index / 2][index % 2];
	return index == 2 * READING_COUNT ? &schema_watch_cpu : NULL;
}

/* The id of the built-in event that this one is; or else the first id after those. */
static inline uint64_t uftrace_builtin_id(const struct event *event)
{
	uint64_t id = UFTRACE_FIRST_BUILTIN_EVENT;

	for (const struct schema *builtin; (builtin = uftrace_builtin_event(id)); id++)
		if (strcmp(builtin->name, event->schema->name) == 0 && event_is(event, builtin))
			break;
	return id;
}

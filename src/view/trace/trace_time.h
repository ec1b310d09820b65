/* strace's ways to show when an event began. */
#pragma once

#include "base/buffer.h"
#include "event/catalog.h"

enum clock_shown {
	CLOCK_SHOWN_NOT,
	CLOCK_SHOWN_AS_TIME, /* of day, in the local zone */
	CLOCK_SHOWN_AS_UNIX,
};

struct trace_time_layout {
	enum clock_shown clock;
	bool has_steps;			    /* the time since the event before */
	unsigned clock_digits, step_digits; /* after the point */
};

/* All zeroes is ready. */
struct trace_times {
	uint64_t latest_ns, previous_ns; /* the starts of the two latest events */
	uint32_t latest_tid;
	uint64_t second; /* since 1970, of the text */
	char text[16];
};

/* Appends the columns, and a space after each. */
void trace_time_put(struct buffer *out, struct trace_times *times,
		    const struct trace_time_layout *layout, const struct catalog *catalog,
		    const struct event *event);

/* Where the threads of a process will go on: at their program counters, and after their signal
 * handlers. */
#pragma once

#include "kernel/tracee.h"

struct resume_point {
	uint64_t address;
	struct held_thread *thread; /* whose program counter it is; or NULL */
	uint64_t saved_at; /* or where a signal frame holds it; or 0 if it cannot be changed */
};

struct resume_points {
	const struct remote *remote;
	ARRAY(struct resume_point) points; /* by address */
};

void resume_points_of_held(struct resume_points *points, struct tracee *tracee);
/* For a process that another tracer has stopped. Returns false if a thread is running. */
bool resume_points_of_stopped(struct resume_points *points, const struct remote *remote);
/* The first point in a range, or NULL. */
struct resume_point *resume_points_in(const struct resume_points *points, uint64_t start,
				      uint64_t size);
/* Makes all that go on at one address go on at another. Returns false if one cannot. */
bool resume_points_move(const struct resume_points *points, uint64_t from, uint64_t to);
void resume_points_free(struct resume_points *points);

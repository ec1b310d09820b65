/*
 * Go's signal handler may pause a goroutine at almost any instruction. It cannot be moved to a stub
 * as a thread can, so a window that it will go on inside must stay as it is.
 */
#pragma once

#include "source/calls/inject/resume_points.h"
#include "source/calls/plan/library.h"

/* Adds each such window of a traced function, by its address in the plan. */
void go_pauses_find(const struct known_module *module, uint64_t bias,
		    const struct resume_points *points, struct map *windows);
/* Whether there is any in a process that is held. */
bool go_pauses_exist(struct library *library, const struct proc_maps *maps,
		     const struct resume_points *points);

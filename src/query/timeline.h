/* All tasks' steps, merged by time. A task's track is open only while it has steps to give. */
#pragma once

#include "query/reading.h"

/* Steps of one task that no other task's come between. */
struct run {
	const struct task *task;
	size_t task_index; /* among the reader's tasks */
	const struct batch *batch;
	const struct step *first, *end;
};

struct timeline;

struct timeline *timeline_open(struct reading *reading);
/* Returns false at the end. The run is valid until the next is taken. */
bool timeline_next(struct timeline *timeline, struct run *run);
void timeline_close(struct timeline *timeline);

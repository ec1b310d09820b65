/* The states and frames of one task in a range of time, from the coarsest outlines that will do. */
#pragma once

#include "query/reading.h"
#include "query/summary/outline.h"

/* Adds them to an empty outline, which gives the time and the resolution. */
void frame_rows_find(struct outline *outline, struct store_reader *reader,
		     const struct task_chunks *chunks);

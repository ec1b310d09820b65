/* One task's timeline: its calls and events merged by time, filtered, and taken in batches. */
#pragma once

#include "event/loss_totals.h"
#include "event/step.h"
#include "select/step_filter.h"
#include "store/reader.h"

struct track;

/* Losses that the track passes are added to `losses`. */
struct track *track_open(struct store_reader *reader, const struct task_chunks *chunks,
			 const struct step_rules *rules, struct loss_totals *losses);

/* Returns false at the end. A batch is never empty. */
bool track_next(struct track *track, struct batch *batch);
void track_close(struct track *track);

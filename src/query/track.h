/* One task's timeline: its calls and events merged by time, filtered, and taken in batches. */
#pragma once

#include "event/loss_totals.h"
#include "event/step.h"
#include "select/step_filter.h"
#include "store/reader.h"

struct track;

/* Its edges are cuts, as query/summary/parts.h finds them. */
struct track_part {
	uint64_t from_ns, to_ns;
};

#define TRACK_WHOLE ((struct track_part){ 0, UINT64_MAX })

/* Losses that the track passes are added to `losses`. */
struct track *track_open(struct store_reader *reader, const struct task_chunks *chunks,
			 const struct step_rules *rules, struct loss_totals *losses);
/* The frames that are open at its start resume, with their true starts. */
struct track *track_open_part(struct store_reader *reader, const struct task_chunks *chunks,
			      const struct step_rules *rules, struct loss_totals *losses,
			      struct track_part part);

/* Returns false at the end. A batch is never empty. */
bool track_next(struct track *track, struct batch *batch);
void track_close(struct track *track);

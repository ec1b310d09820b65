/* Applies the time model to the rows of a report. */
#pragma once

#include "view/calls/report_row.h"

/* Set the first three, and leave the rest zero. */
struct report_estimates {
	const struct time_model *model;
	struct name_groups *names;
	struct report_row *rows;      /* by group */
	struct time_evidence outside; /* of any traced frame */
	struct map shares;	      /* by the innermost traced group and an untraced one */
	uint64_t stamp;
	struct report_row *preemption; /* or NULL */
};

/* Takes any event, and the groups of the open frames, outermost first. */
void report_estimates_take(struct report_estimates *estimates, const struct batch *batch,
			   const uint32_t *open, size_t depth);
/* Changes the rows' times, marks their names, and frees. */
void report_estimates_finish(struct report_estimates *estimates);

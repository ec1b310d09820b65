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

/* These two take the groups of the open frames, outermost first. */
void report_estimates_take_samples(struct report_estimates *estimates, const struct sample_sum *sum,
				   const uint32_t *open, size_t depth);
void report_estimates_take_wait(struct report_estimates *estimates, uint64_t waited_ns,
				uint64_t preempted_ns, const uint32_t *open, size_t depth);
/* Changes the rows' times, marks their names, and frees. */
void report_estimates_finish(struct report_estimates *estimates);

/* The figures of one name in a report. */
#pragma once

#include <sched.h>

#include "view/views.h"

struct report_row {
	uint64_t values[REPORT_NAME];
	/* For the time model: what fell in its self time and in its total. */
	struct time_evidence self, total;
	uint64_t event_ns; /* the part of the total that lay in syscalls and waits */
	uint64_t self_preempted_ns, total_preempted_ns;
	uint64_t self_waited_ns, total_waited_ns; /* for the recorder */
	uint64_t sampled_ns,
		sampled_self_ns; /* the parts of the total and the self time that samples gave it */
	uint64_t stamp;		 /* of the latest sample that counted for it */
	struct histogram *totals;
	const struct name_group *group;
	struct spread total_spread, self_spread; /* of single calls */
	struct moments total_moments, self_moments;
	cpu_set_t *cpus; /* on which it ran; or NULL */
	bool is_seen, is_in_sample;
	bool has_nested;     /* calls, which the total counts only once */
	bool has_other_time; /* that lay in none of the single calls */
	bool shows_zeroes;   /* where a self time of zero is usual */
};

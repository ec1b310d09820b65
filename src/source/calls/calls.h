/* The source of function calls: gets the runtime into processes, and reads what it writes. */
#pragma once

#include "pipeline/pipeline.h"
#include "source/calls/plan/choice.h"

struct calls_options {
	struct choice *choice;
	const char *symbol_directory; /* or NULL */
	uint32_t max_depth;
	bool drops_when_full;
	bool avoids_tsc;
	bool handles_signals; /* of --signal, in the program */
	double overhead; /* the share of their time that tracing may add to the processes; or 0 */
	bool is_overhead_given; /* so it also applies to a build that was made for tracing */
	bool takes_changes;	/* from `weft control` */
	bool has_own_samples;	/* the recording's samples stand for the time that calls do not show
				 */
	bool is_asked_for; /* by an option, so no process goes unpatched and no syscall is summed */
};

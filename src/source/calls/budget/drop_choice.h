/* Chooses the functions to drop, so that the hooks of the rest cost no more than an allowance. */
#pragma once

#include "source/calls/plan/library.h"

struct hook_costs {
	double measured_ns; /* of one hook in a tight loop */
	/* These three are in a real program. The last is of a stub whose probe is switched off. */
	double call_ns, idle_exit_ns, switched_off_ns;
};

/* Both are costs in the window that was judged. */
struct drop_outcome {
	double named_ns;    /* of the functions that may not be dropped */
	double leftover_ns; /* that the stubs of the dropped ones would still have had */
};

/* Judges the calls and the idle exits that have not been judged yet. */
struct drop_outcome drop_choice_make(struct library *library, const struct hook_costs *costs,
				     double allowed_ns, uint64_t now_ns);

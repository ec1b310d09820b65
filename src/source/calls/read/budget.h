/*
 * Estimates what tracing each function costs, and chooses the functions to drop to stay within
 * --overhead.
 */
#pragma once

#include "kernel/proc.h"
#include "source/calls/plan/library.h"

struct budget {
	double share;	/* or 0 */
	double call_ns; /* of an entry and its return */
	double credit_ns;
	uint64_t calls, dropped_calls; /* as last counted */
	uint64_t own_ns; /* what the processes did for themselves since the callees were last judged
			  */
	struct map cpu_ns; /* by pid, as last read */
	uint64_t checked_ns, due_ns, retry_ns, retry_after_ns;
	bool is_exceeded; /* with nothing left to drop */
};

/* Measures the cost of a call. */
void budget_init(struct budget *budget, double share, bool uses_tsc);
bool budget_is_due(const struct budget *budget, uint64_t now_ns);
/* Marks callees as dropped. Returns whether the processes have some to unpatch. */
bool budget_check(struct budget *budget, struct library *library, const struct pid_list *processes,
		  uint64_t now_ns);
/* Call it once they are unpatched, and their rings have been read. */
void budget_settle(struct budget *budget, struct library *library);
/* Records the count and the cost of the calls, and frees. */
void budget_finish(struct budget *budget, struct library *library);

/* Visits each call, syscall and wait, with the times that a summary counts for it. */
#pragma once

#include "query/reading.h"

struct single_call {
	const struct task *task;
	uint32_t id;  /* as in struct figures */
	uint32_t tag; /* that `enter` gave it */
	uint64_t start_ns, end_ns;
	uint64_t total_ns, self_ns; /* less the cost of its hooks */
};

struct single_call_visitor {
	void *context;
	/* Returns its tag. `outer` is that of the frame around it, or NULL. This may be NULL. */
	uint32_t (*enter)(void *context, const struct single_call *call, const uint32_t *outer);
	void (*leave)(void *context, const struct single_call *call);
	/* Before each task's calls. This may be NULL. */
	void (*begin)(void *context, const struct task_chunks *chunks);
};

/* It reads every track, and counts no loss. */
void single_calls_visit(struct reading *reading, const struct single_call_visitor *visitor);

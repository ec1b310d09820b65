/* Runs a feed of selected events: live with just the sources that they need, or over a recording.
 */
#pragma once

#include "cli/commands.h"
#include "cli/options/trace_plan.h"
#include "remote/spreading.h"

struct selected_run {
	struct trace_plan *plan;
	struct selection *selection;
	struct feed *feed;
	struct output *output;
	/* The recording is open. This may be NULL. */
	void (*begin)(void *context, const struct catalog *catalog);
	/* All events up to a time have been given. With `is_last`, there will be no more. */
	void (*advance)(void *context, uint64_t now_ns, bool is_last);
	void *context;
	struct heap *heap; /* to follow, in place of selectors; or NULL */
	/* Whether the run should end, though its session would go on. This may be NULL. */
	bool (*is_over)(void *context);
	/* Gets the last time at which every source was live, before the last events come; or NULL.
	 */
	uint64_t *stopped_ns;
	struct pipeline *pipeline;
	struct spreading *spreading;
	uint64_t released_ns;
};

int selected_run(struct selected_run *run, struct invocation *invocation);

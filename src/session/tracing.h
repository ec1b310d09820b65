/* A live run of `weft trace`: the task source alone, feeding a pipeline, with no code injected. */
#pragma once

#include "pipeline/pipeline.h"
#include "session/descriptors.h"
#include "source/tasks/options.h"

struct tracing_options {
	char *const *program; /* or NULL */
	struct tasks_options tasks;
	uint64_t max_events;  /* for the pipeline to get */
	const char *map_name; /* to print first; or NULL */
	struct buffer *map_text;
	/* Called after each round of events. Returns whether to go on. */
	bool (*after_events)(void *context, bool is_idle);
	void *context;
	struct result_streams result_streams;
};

struct tracing;

/* Destroy it even if this fails, and only after the pipeline, which keeps its schemas. */
int tracing_start(const struct tracing_options *options, struct pipeline *pipeline,
		  struct tracing **tracing, struct error *error);
bool tracing_uses_ptrace(const struct tracing *tracing);
/* Until the targets end, a signal comes or the caller has had enough. */
void tracing_run(struct tracing *tracing);
/* Waits for the program, if one was started, and returns its wait status. */
int tracing_destroy(struct tracing *tracing);

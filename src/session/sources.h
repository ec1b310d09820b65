/* The sources of one recording, started, read and stopped together. */
#pragma once

#include "source/calls/calls.h"
#include "source/collect/collector.h"
#include "source/ftrace/kernel_graph.h"
#include "source/tasks/tasks.h"

struct sources_options {
	bool needs_tasks; /* for events that were asked for by name */
	bool skips_calls;
	struct calls_options calls;
	struct tasks_options tasks;
	struct kernel_graph_options kernel;
	struct collect_config *config; /* or NULL */
	bool is_launch;
};

struct sources {
	struct event_sink sink;
	struct calls *calls; /* each may be NULL */
	struct tasks *tasks;
	struct kernel_graph *kernel;
	struct collector *collector;
	uint64_t collector_ns; /* when it is next due */
	struct choice *choice;
};

/* The struct must not move. Stop it even if this fails. */
int sources_start(struct sources *sources, const struct sources_options *options,
		  struct pipeline *pipeline, pid_t pid, struct error *error);
/* Returns whether more is likely to be waiting. */
bool sources_drain(struct sources *sources);
void sources_flush(struct sources *sources);
/* Whether a trigger has ended the recording. */
bool sources_are_finished(const struct sources *sources);
/* Stops the kernel's sources, which should not see the stops that restoring the code takes. */
void sources_stop_kernel(struct sources *sources);
void sources_stop_calls(struct sources *sources);
/* The pipeline keeps their schemas, so finish it first. */
void sources_free(struct sources *sources);

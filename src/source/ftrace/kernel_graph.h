/* The source of the kernel's functions, through ftrace's function graph tracer. */
#pragma once

#include <sys/types.h>

#include "pipeline/sink.h"
#include "select/function_rules.h"

struct kernel_graph_options {
	uint32_t depth;	       /* 0 turns the source off */
	uint64_t buffer_bytes; /* for each CPU; or 0 */
	uint64_t shortest_ns;
	struct function_rules *rules;
	bool hides_own_work;
};

struct kernel_graph;

/* Traces every thread of a process, and the tasks that they start. */
int kernel_graph_create(const struct kernel_graph_options *options, const struct event_sink *sink,
			pid_t pid, struct kernel_graph **graph, struct error *error);
/* Returns the time up to which all has been read. */
uint64_t kernel_graph_drain(struct kernel_graph *graph, uint64_t now_ns);
void kernel_graph_flush(struct kernel_graph *graph);
/* Reads what is left, and puts tracefs back as it was. */
void kernel_graph_destroy(struct kernel_graph *graph);

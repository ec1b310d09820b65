/* Turns the records of a perf.data, in time order, into events. */
#pragma once

#include "decode/syscall_event.h"
#include "import/perf_sample.h"

/* Set the first three, and leave the rest zero. */
struct perf_events {
	struct perf_header *header;
	struct store_writer *writer;
	struct stacks stacks;
	struct syscall_decoder syscalls;
	struct map open_syscalls, kept_schemas;
	struct map told_names; /* by task: the name that its timeline has last */
	uint64_t first_ns, latest_ns, lost, lost_in_total;
	uint32_t first_pid;
};

/* Takes a record with its header. */
void perf_events_take(struct perf_events *events, struct cursor record);
/* Ends the syscalls that are open, and frees the rest. */
void perf_events_finish(struct perf_events *events);

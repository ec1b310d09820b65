/* Turns the records of perf events, in time order, into events. */
#pragma once

#include "source/sampler/raw_syscalls.h"
#include "source/sampler/singles.h"

/* Set the first three, and leave the rest zero. */
struct perf_events {
	struct perf_session *session;
	struct pipeline *pipeline;
	struct stacks stacks;
	struct raw_syscalls syscalls;
	struct singles singles;
	struct map kept_schemas;
	struct map told_names;	 /* by task: the name that its timeline has last */
	struct map found_names;	 /* by task: its name at the start */
	struct map waits;	 /* by task: the sample of a switch after which it has not run */
	int64_t clock_offset_ns; /* to add to the records' times */
	struct clock_step step;	 /* the last of their clock, which that offset takes off */
	uint64_t own_ns;	 /* of the samples in weft's own code */
	uint64_t first_ns, latest_ns, lost, lost_in_total, throttles;
	ARRAY(struct held_sample *) held; /* until the kernel's symbols are read */
	bool is_filtered, needs_kernel;
	bool is_in_haste; /* so it does not wait for the kernel's symbols at the end */
	uint32_t first_pid;
};

/* Keeps the name of a task that is running, in case it ends before its first sample is read. */
void perf_events_remember(struct perf_events *events, uint32_t tid, const char *name);
/* Takes a record with its header. */
void perf_events_take(struct perf_events *events, struct cursor record);
/* Only reads a record's body, and puts it on the timeline. Returns false for a damaged sample. */
bool perf_events_read(struct perf_events *events, uint32_t type, struct cursor body,
		      struct perf_sample *sample);
/* Takes a sample whose time is the timeline's. */
void perf_events_take_sample(struct perf_events *events, struct perf_sample *sample);
/* Writes the samples that are held, unless that would wait. */
void perf_events_write_ready(struct perf_events *events);
/* Ends the syscalls that are open, and frees the rest. */
void perf_events_finish(struct perf_events *events);

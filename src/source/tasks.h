/* The source of syscalls and scheduling for chosen processes and their descendants. */
#pragma once

#include "kernel/tracee.h"
#include "source/sink.h"
#include "source/tracepoint_set.h"
#include "store/writer.h"

struct tasks;

struct tasks_options {
	bool skips_syscalls, skips_scheduling;
	struct tracepoint_set *tracepoints; /* or NULL */
};

/* Loads and attaches the BPF programs. With no sink, this only tests that it can be done. */
int tasks_create(const struct tasks_options *options, const struct event_sink *sink,
		 struct tasks **tasks, struct error *error);

/* Follows every thread of a process. Give the tracee if the process is held. */
void tasks_follow(struct tasks *tasks, pid_t pid, const struct tracee *held);

/* Returns whether more is likely to be waiting. */
bool tasks_drain(struct tasks *tasks);

/* Stops following, and records what is still under way. */
void tasks_stop(struct tasks *tasks);

/* The writer keeps the source's schemas, so finish it first. */
void tasks_destroy(struct tasks *tasks);

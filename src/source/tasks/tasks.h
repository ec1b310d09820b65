/* The source of syscalls, scheduling, tracepoints, faults and signals, through BPF. */
#pragma once

#include "kernel/tracee.h"
#include "pipeline/sink.h"
#include "source/tasks/options.h"

struct tasks;

/* Loads and attaches the BPF programs. With no sink, this only tests that it can be done. */
int tasks_create(const struct tasks_options *options, const struct event_sink *sink,
		 struct tasks **tasks, struct error *error);

/* Follows every thread of a process. Give the tracee if the process is held. */
void tasks_follow(struct tasks *tasks, pid_t pid, const struct tracee *held);
/* Follows the targets of the options; and from its exec on, a child that waits for that, or 0. */
int tasks_follow_targets(struct tasks *tasks, pid_t launched, struct error *error);
bool tasks_follow_any(const struct tasks *tasks);

/* The names of the maps that can be printed, up to a NULL. */
extern const char *const tasks_map_names[];
void tasks_print_map(const struct tasks *tasks, const char *name, struct buffer *out);

/* Returns whether more is likely to be waiting. */
bool tasks_drain(struct tasks *tasks);

/* Stops following, and records what is still under way. */
void tasks_stop(struct tasks *tasks);
/* Stops, and gives the BPF programs and maps back to the kernel. A drain then finds nothing. */
void tasks_unload(struct tasks *tasks);
bool tasks_are_loaded(const struct tasks *tasks);

/* The writer keeps the source's schemas, so finish it first. */
void tasks_destroy(struct tasks *tasks);

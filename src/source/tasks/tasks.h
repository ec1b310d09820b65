/* The source of syscalls, scheduling, tracepoints, faults and signals, through BPF. */
#pragma once

#include "source/tasks/options.h"

/* Loads and attaches the BPF programs, to test that it can be done. */
int tasks_try(struct error *error);

/* The names of the maps that can be printed, up to a NULL. */
extern const char *const tasks_map_names[];

/*
 * The kernel takes a process's perf events away when an exec changes its credentials, and reports
 * that as an exit. This finds the processes that outlive such an exit.
 */
#pragma once

#include "pipeline/pipeline.h"
#include "source/counters/counters.h"

struct escapes;

/* NULL if the kernel refuses the events that this needs. */
struct escapes *escapes_open(struct counter_scope scope);
/* It misses a process that is gone by the next call. Both take NULL. */
void escapes_poll(struct escapes *escapes);
/* Tells each as a loss: to the pipeline, or with none as a notice. Frees the rest. */
void escapes_close(struct escapes *escapes, struct pipeline *pipeline);

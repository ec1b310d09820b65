/* Reads the memory that is shared with one application. Nothing in it is trusted. */
#pragma once

#include "source/calls/plan/library.h"

struct app_rings;

/* How that many bytes are divided, for an application that has so many threads now. */
struct span_layout app_rings_layout(uint64_t bytes, size_t threads);
/* The pid is 0 for a process outside this pid namespace. The memory must last. */
struct app_rings *app_rings_create(struct library *library, void *memory, struct span_layout layout,
				   pid_t pid);
/* Returns whether there was anything. */
bool app_rings_drain(struct app_rings *rings);
/* Reads what is left first. */
void app_rings_destroy(struct app_rings *rings);

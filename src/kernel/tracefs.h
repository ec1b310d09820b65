/* The kernel's tracing files. Paths are relative to the descriptor of their root. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* The format of the path of an event's directory. It takes the root, the system and the name. */
#define TRACEFS_EVENT "/proc/self/fd/%d/events/%s/%s/"

/* Where it is not mounted, makes a mount that no other process sees. Returns the descriptor. */
int tracefs_open(struct error *error);
int tracefs_read(int root, const char *path, struct buffer *text);
/* Replaces the file's contents. Each line is one write, which is how the kernel takes lists. */
int tracefs_write(int root, const char *path, const char *text);
/* Visits every event, by name. */
void tracefs_each_event(int root,
			void (*visit)(void *context, const char *system, const char *name),
			void *context);

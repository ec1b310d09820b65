/* strace's -P: the syscalls that name one of some paths, or that use a descriptor of one. */
#pragma once

#include "base/memory.h"
#include "event/event.h"

/* All zeroes passes everything. */
struct path_filter {
	ARRAY(char *) paths;
};

/* Adds the path as it is written, and also as a descriptor would give it. */
void path_filter_add(struct path_filter *filter, const char *path);
bool path_filter_passes(const struct path_filter *filter, const struct event *syscall);
void path_filter_free(struct path_filter *filter);

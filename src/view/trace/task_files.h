/* A file of lines for each task, as `strace -ff -o PREFIX` writes. None is kept open. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"

/* Set the prefix, and leave the rest zero. */
struct task_files {
	const char *prefix;
	struct map unwritten; /* a buffer for each task that has lines to write */
	struct map made;      /* the tasks whose files exist */
	size_t unwritten_bytes;
	int failure; /* the first negative errno */
};

void task_files_put(struct task_files *files, uint32_t tid, const struct buffer *text);
void task_files_flush(struct task_files *files);
void task_files_free(struct task_files *files);
